/* Turns scores into probabilities, or into their logarithms and a constant. */
static void net_calibrate(double *scores, int as_logarithms) {
    double total = 0;
    for (int k = 0; k < NET_OUTPUTS; k++) scores[k] = net_gains[k] * scores[k] + net_biases[k];
    if (as_logarithms) return;
    const double most = scores[net_highest(scores)];
    for (int k = 0; k < NET_OUTPUTS; k++) total += scores[k] = exp(scores[k] - most);
    for (int k = 0; k < NET_OUTPUTS; k++) scores[k] /= total;
}

void net_probabilities(const float *outputs, float *probabilities) {
    double chances[NET_OUTPUTS];
    for (int k = 0; k < NET_OUTPUTS; k++) chances[k] = outputs[k];
    net_calibrate(chances, 0);
    for (int k = 0; k < NET_OUTPUTS; k++) probabilities[k] = (float)chances[k];
}
