/* Adds a step to each unit's seven totals over the sequence: the steps above four thresholds, the
 * maximum, the minimum, and the summed distance from its value `lag` steps before. */
static void net_total(const net_real *x, int units, const net_real *thresholds, int lag, net_real *past,
                      long long n) {
    net_real *totals = past, *before = past + 7 * units + (lag ? n % lag * units : 0);
    for (int i = 0; i < units; i++, totals += 7) {
        for (int k = 0; k < 4; k++) totals[k] += x[i] > thresholds[4 * i + k];
        if (n == 0 || x[i] > totals[4]) totals[4] = x[i];
        if (n == 0 || x[i] < totals[5]) totals[5] = x[i];
        if (lag && n >= lag) totals[6] += NET_MATH(fabs)(x[i] - before[i]);
        if (lag) before[i] = x[i];
    }
}

/* Those totals as the readout sees them. `scaling` has the mean and the gain of each. */
static void net_read_totals(const net_real *totals, int count, const net_real *scaling, long long n,
                            net_real *features) {
    for (int k = 0; k < count; k++) {
        const net_real value = k % 7 == 4 || k % 7 == 5 ? totals[k] : totals[k] / (net_real)(n + 1);
        features[k] = net_clamp((value - scaling[2 * k]) * scaling[2 * k + 1], -6, 6);
    }
}
