static void net_gauge_push(net_gauge *gauge, double value) {
    const int lags[3] = {1, NET_SEASON, NET_SEASONS_AHEAD}, length = NET_SEASONS_AHEAD + 1;
    const long long seen = gauge->count;
    const double rate = 0.5 / fmax(NET_SEASONS_AHEAD, 8), known = gauge->changes[0][2] + 1 + (seen > 0);
    if (isnan(value) && seen == 0) return;
    const double naive = net_back(gauge->values, length, seen, seen >= NET_SEASON ? NET_SEASON - 1 : 0);
    gauge->values[gauge->count++ % length] = isnan(value) ? naive : value;
    gauge->stale = isnan(value) ? gauge->stale + 1 : 0;
    if (isnan(value)) return;
    gauge->least = fmin(gauge->least, value);
    net_leak(&gauge->level, value, rate, known);
    net_leak(&gauge->zeros, value == 0, rate, known);
    for (int k = 0; k < 3; k++) {
        if (seen < lags[k]) continue;
        const double change = fabs(value - net_back(gauge->values, length, gauge->count, lags[k]));
        net_leak(&gauge->changes[k][0], change, rate, ++gauge->changes[k][2]);
        net_leak(&gauge->changes[k][1], change, 0, gauge->changes[k][2]);
    }
}
