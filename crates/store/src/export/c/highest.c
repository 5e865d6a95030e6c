static int net_highest(const double *values) {
    int best = 0;
    for (int k = 1; k < NET_OUTPUTS; k++) best = values[k] > values[best] ? k : best;
    return best;
}
