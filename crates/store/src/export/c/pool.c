enum { NET_ALL, NET_MEANS, NET_SCALED, NET_TREND };

typedef struct {
    int inputs, spans, statistics;
    const net_real *rates, *thresholds;
} net_pool;

/* Statistics of each channel that fade at the rate g. `past` is the last row, and then those. */
static void net_run_pool(const net_pool *pool, const net_real *u, net_real *past, long long n, net_real *x) {
    const int each = pool->statistics == NET_ALL ? 4 : pool->statistics == NET_SCALED ? 2 : 1;
    const net_real step = (net_real)(n < 1L << 24 ? n : 1L << 24), *fastest = past + pool->inputs;
    net_real *own = past + pool->inputs;
    for (int span = 0; span < pool->spans; span++) {
        const net_real g = NET_MATH(fmax)(pool->rates[span], 1 / (step + 1));
        for (int k = 0; k < pool->inputs; k++, own += each) {
            own[0] = (1 - g) * own[0] + g * u[k];
            if (pool->statistics == NET_ALL) {
                own[1] = (1 - g) * own[1] + g * (n > 0 ? NET_MATH(fabs)(u[k] - past[k]) : 0);
                own[2] = (1 - g) * own[2] + (u[k] > pool->thresholds[k] ? g : 0);
                own[3] = NET_MATH(fmax)(u[k], (1 - g) * own[3] + g * u[k]);
                for (int statistic = 0; statistic < 4; statistic++) *x++ = own[statistic];
            } else if (pool->statistics == NET_SCALED) {
                own[1] = (1 - g) * own[1] + g * u[k] * u[k];
                *x++ = (u[k] - own[0]) / NET_MATH(sqrt)(NET_MATH(fmax)(own[1] - own[0] * own[0], 0) + (net_real)0.003);
            } else {
                *x++ = pool->statistics == NET_TREND && span > 0 ? fastest[k] - own[0] : own[0];
            }
        }
    }
    if (pool->statistics == NET_TREND) *x = step;
    net_copy(u, pool->inputs, past);
}
