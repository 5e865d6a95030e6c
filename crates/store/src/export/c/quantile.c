/* A series that has never been negative is not forecast to be. Each target's `net_habits` are its usual
 * spread as a + b |value|, that of a series which is mostly zero, and the values that must show it. */
static double net_floor(const net_state *state, int target) {
    const net_gauge *gauge = &state->gauges[target];
    return gauge->least >= 0 && gauge->count >= net_habits[4 * target + 3] ? 0 : -INFINITY;
}

/* quantile = forecast + shape(level) size(step, target) spread(series, step) */
void net_quantile(const net_state *state, const float *outputs, double level, float *quantiles) {
    const int middle = sizeof net_shape / sizeof *net_shape / 2, is_settled = state->is_settled > 0;
    const double place = fmin(fmax(log(level / (1 - level)) / 7 + 1, 0), 2) * middle;
    const int below = place < 2 * middle ? (int)place : 2 * middle - 1;
    const double shape = net_shape[below] + (place - below) * (net_shape[below + 1] - net_shape[below]);
    for (int target = 0; target < NET_TARGETS; target++) {
        const net_gauge *gauge = &state->gauges[target];
        const double *habits = net_habits + 4 * target, count = (double)gauge->count;
        double moves[3];
        for (int k = 0; k < 3; k++) moves[k] = 0.8 * gauge->changes[k][0] + 0.2 * gauge->changes[k][1];
        double near = gauge->changes[1][2] >= 6 ? fmin(moves[0], moves[1]) : moves[0];
        double far = gauge->changes[2][2] >= 6 ? fmax(moves[2], near) : near * sqrt(NET_SEASONS_AHEAD);
        const double doubt = far * far * gauge->stale / NET_SEASONS_AHEAD;
        near = sqrt(near * near + doubt);
        const double cushion = far = sqrt(far * far + doubt);
        if (!((is_settled || count >= 8) && near > 0)) {
            const double last = net_back(gauge->values, NET_SEASONS_AHEAD + 1, gauge->count, 0);
            near = fmax(near, habits[0] + habits[1] * fabs(last));
            far = fmax(far, near * sqrt(NET_HORIZON));
        }
        const double sparse = fmax(2 * gauge->zeros - 1, 0) * habits[2];
        const double growth = fmax(log((far + sparse) / (near + sparse)), 0);
        near = (near + sparse) * (1 + 4 / fmax(count, 1));
        for (int ahead = 0; ahead < NET_HORIZON; ahead++) {
            const int k = ahead * NET_TARGETS + target;
            const double forecast = outputs[k], along = log(ahead + 1) / log(fmax(NET_HORIZON, 2));
            double spread = near * exp(growth * along) * net_sizes[2 * k + !is_settled];
            if (gauge->least >= 0 && cushion > 0) spread *= (fmax(forecast, 0) + cushion) / (gauge->level + cushion);
            const int is_zero = gauge->least >= 0 && level < fmin(gauge->zeros, 0.5) && forecast <= gauge->level;
            quantiles[k] = is_zero ? 0 : (float)fmax(forecast + shape * spread, net_floor(state, target));
        }
    }
}
