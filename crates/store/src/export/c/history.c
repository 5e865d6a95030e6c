enum { NET_LEVEL, NET_SMOOTH, NET_LAST_SEASON };

typedef struct {
    int lags, seasons, periods[2], adjusts, start, seasonal_span, cycles, others;
    /* Each cycle's period in seconds and its harmonics. Each other input's place, whether it is known
     * ahead, the past values of it that are read, and its scale. */
    const double *cycle, *other;
} net_history;

/* The logarithm for values well above the `knee`, but straight through zero. A knee of 0 is none. */
static double net_warp(double value, double knee) {
    return knee > 0 ? asinh(value / knee) : value;
}

static double net_value(const net_series *series, int lag) {
    return net_back(series->values, NET_REACH, series->count, lag);
}

static double net_other(const net_series *series, int other, int lag) {
    return net_back(series->others[other], NET_OTHER_REACH, series->other_counts[other], lag);
}

/* Where `step` lies among the phases of a season. */
static int net_phase(const net_history *history, int season, long long step) {
    const int period = history->periods[season];
    return season * history->periods[0] + (int)((step % period + period) % period);
}

/* What is taken out of the step that lies `ahead` of the last, or before it. */
static double net_pattern(const net_history *history, const net_series *series, int ahead) {
    return history->adjusts ? series->pattern[net_phase(history, history->seasons - 1, series->count - 1 + ahead)] : 0;
}

/* Takes the last value, less its centred mean over a period, into the sums of its phase. */
static void net_season_measure(const net_history *history, net_series *series, int season) {
    const int period = history->periods[season];
    const double now = net_value(series, 0), dropped = series->count > period ? net_value(series, period) : 0;
    const double kept = 1 - 0.2 * period / history->periods[1], ends = period % 2 ? 0 : (dropped - now) / 2;
    series->windows[season] += now - dropped;
    if (series->count < (period | 1)) return;
    const double value = net_value(series, period / 2) - (series->windows[season] + ends) / period;
    double *sums = series->sums[net_phase(history, season, series->count - 1 - period / 2)];
    sums[0] = kept * sums[0] + 1;
    sums[1] = kept * kept * sums[1] + 1;
    sums[2] = kept * sums[2] + value;
    sums[3] = kept * sums[3] + value * value;
}

/* Makes a season's pattern: that of the shorter season, and as much of the rest as is not noise. */
static void net_season_settle(const net_history *history, net_series *series, int season) {
    const int period = history->periods[season], first = net_phase(history, season, 0);
    double mean = 0, squares = 0, unexplained = 0, freedom = 0, shrinkage = 0, *pattern = series->pattern + first;
    for (int phase = 0; phase < period; phase++) {
        const double *sums = series->sums[first + phase], inverse = 1 / sums[0];
        pattern[phase] = sums[2] * inverse - (season ? series->pattern[phase % history->periods[0]] : 0);
        mean += pattern[phase] / period;
        squares += pattern[phase] * pattern[phase];
        unexplained += sums[3] - sums[2] * sums[2] * inverse;
        freedom += sums[0] - sums[1] * inverse;
        shrinkage += sums[1] * inverse * inverse;
    }
    const double noise = fmax(unexplained, 0) / freedom * shrinkage / period;
    const double share = 1 - 2 * (1 + 4 / freedom) * noise * (period - 1) / (squares - period * mean * mean);
    const int is_sure = share > 0 && share <= 1 && freedom > 0.25 * period;
    for (int phase = 0; phase < period; phase++)
        pattern[phase] = (season ? series->pattern[phase % history->periods[0]] : 0)
                       + (is_sure ? share * (pattern[phase] - mean) : 0);
}

/* Takes the next `value` of the series, and the other inputs of its `row`. */
static void net_history_push(const net_history *history, net_series *series, double value, const double *row) {
    static const double rates[5] = {0.04, 0.1, 0.25, 0.55, 1};
    for (int k = 0; k < history->others; k++) {
        double other = row[(int)history->other[4 * k]];
        if (isnan(other) && series->other_counts[k] == 0) continue;
        if (isnan(other)) other = net_other(series, k, 0);
        series->others[k][series->other_counts[k]++ % NET_OTHER_REACH] = other;
        net_leak(&series->other_means[k], other, 0, (double)series->other_counts[k]);
    }
    const long long seen = series->count;
    const int is_known = !isnan(value);
    const double before = net_value(series, 0), count = (double)seen + 1, fast = 1 / fmax(history->periods[0], 3);
    if (!is_known && seen == 0) return;
    if (!is_known) value = before;
    for (int season = 0; !is_known && season < history->seasons && seen > history->periods[season]; season++)
        value = before + (series->profile[net_phase(history, season, seen)] - series->profile[net_phase(history, season, seen - 1)]);
    series->values[series->count++ % NET_REACH] = value;
    net_leak(&series->levels[0], value, fast, count);
    for (int season = 0; season < history->seasons; season++) {
        const double cycles = (double)(seen / history->periods[season] + 1);
        net_leak(&series->profile[net_phase(history, season, seen)], value - series->levels[0], 0.2, cycles);
        if (!history->adjusts) continue;
        net_season_measure(history, series, season);
        if (series->count % ((history->periods[1] + 5) / 6) == 0) net_season_settle(history, series, season);
    }
    const double adjusted = series->adjusted[seen % NET_REACH] = value - net_pattern(history, series, 0);
    for (int k = 0; k < 5; k++) {
        if (seen > 0) net_leak(&series->errors[k], fabs(adjusted - series->smoothed[k]), 1.0 / 60, count - 1);
        net_leak(&series->smoothed[k], adjusted, rates[k], count);
    }
    net_leak(&series->mean, adjusted, 0, count);
    net_leak(&series->covariance, 0.5 * count * (adjusted - series->mean), 0, count);
    net_leak(&series->levels[1], adjusted, fast, count);
    net_leak(&series->levels[2], adjusted, 0.25 / fmax(history->periods[1], 3), count);
    if (is_known && seen > 0) {
        const double change = fabs(adjusted - (before - net_pattern(history, series, -1)));
        net_leak(&series->changes[0], change, 1 / fmax(history->lags, 12), ++series->changes_seen);
        net_leak(&series->changes[1], change, 0, series->changes_seen);
    }
}

/* The series' usual change in a step, or 0 if it has never moved. */
static double net_history_scale(const net_series *series) {
    const double scale = 0.9 * series->changes[0] + 0.1 * series->changes[1];
    return scale > 1e-13 * fabs(series->levels[0]) + 1e-100 ? scale : 0;
}

static net_real net_soften(double value) {
    return (net_real)(value / (1 + 0.25 * fabs(value)));
}

/* What the layers see: the scaled changes, and the other inputs now and at the end of the horizon. */
static void net_history_drive(const net_history *history, const net_series *series, const float *inputs, net_real *u) {
    const double scale = net_history_scale(series), gain = scale > 0 ? 0.5 / scale : 0;
    const int lags[2] = {1, history->periods[0] > 2 ? history->periods[0] : 2};
    const double now = net_back(series->adjusted, NET_REACH, series->count, 0);
    for (int k = 0; k < 2; k++) *u++ = net_soften((now - net_back(series->adjusted, NET_REACH, series->count, lags[k])) * gain);
    *u++ = net_soften((now - series->levels[1]) * gain);
    *u++ = net_soften(0.5 * (now - series->levels[2]) * gain);
    if (history->adjusts) *u++ = net_soften(net_pattern(history, series, 0) * gain);
    for (int k = 0; k < history->others; k++) {
        const double *other = history->other + 4 * k;
        for (int is_ahead = 0; is_ahead <= other[1]; is_ahead++) {
            const double value = is_ahead ? inputs[NET_HORIZON * NET_INPUTS + (int)other[0]] : net_other(series, k, 0);
            *u++ = series->other_counts[k] > 0 && !isnan(value) ? net_soften(0.5 * (value - series->other_means[k]) / other[3]) : 0;
        }
    }
}

/* What the forecast starts from. A series with no value yet stays at the `usual` one. */
static double net_history_level(const net_history *history, const net_series *series, double usual) {
    double least = INFINITY, sum = 0, total = 0;
    if (series->count == 0) return usual;
    if (!history->adjusts && history->periods[0] > 1) return series->levels[0];
    if (history->start != NET_SMOOTH) return net_value(series, 0) - net_pattern(history, series, 0);
    for (int k = 0; k < 5; k++) least = fmin(least, series->errors[k]);
    for (int k = 0; k < 5; k++) {
        const double weight = series->errors[k] > least ? pow(least / series->errors[k], fmin((double)series->count, 60)) : 1;
        sum += weight * series->smoothed[k];
        total += weight;
    }
    return sum / total;
}

static net_real net_feature(double value) {
    return (net_real)fmax(-1e4, fmin(1e4, value));
}

/* What the readout reads beside the layers: the series' past, the other inputs and the calendar. */
static void net_history_read(const net_history *history, const net_series *series, double level,
                             const float *inputs, double time, net_real *x) {
    const long long count = series->count;
    const int period = history->periods[0], span = NET_HORIZON < 192 ? NET_HORIZON : 192;
    const double scale = net_history_scale(series), gain = scale > 0 ? 1 / scale : 0;
    for (int lag = 0; lag < history->lags; lag++) {
        /* Before its start, a series is taken to have repeated its first season. */
        const int seen = lag < count || count < period ? lag : lag - (lag - (int)count + period) / period * period;
        *x++ = net_feature((net_value(series, seen) - net_pattern(history, series, -lag) - level) * gain);
    }
    for (int k = 1; k < 3; k++) *x++ = net_feature((series->levels[k] - level) * gain);
    if (history->start == NET_SMOOTH)
        *x++ = net_feature(fmin(NET_HORIZON, history->lags) * 12 * series->covariance / ((double)count * (double)count + 12) * gain);
    for (int season = 0; season < history->seasons; season++)
        for (int ahead = 0; ahead < span && ahead < history->periods[season]; ahead++) {
            const int phase = net_phase(history, season, count + ahead);
            *x++ = net_feature((series->profile[phase] - series->pattern[phase]) * gain);
        }
    for (int ahead = 0; history->adjusts && ahead <= span && ahead <= history->periods[1]; ahead++)
        *x++ = net_feature(0.3 * net_pattern(history, series, ahead) * gain);
    for (int k = 0; k < history->others; k++) {
        const double *other = history->other + 4 * k, mean = series->other_means[k];
        const double own = series->other_counts[k] > 0 ? 1 / other[3] : 0;
        double last = net_other(series, k, 0);
        for (int lag = 0; lag < other[2]; lag++) *x++ = net_feature((net_other(series, k, lag) - mean) * own);
        for (int ahead = 1; other[1] > 0 && ahead <= NET_HORIZON; ahead++) {
            const double later = inputs[ahead * NET_INPUTS + (int)other[0]];
            last = isnan(later) ? last : later;
            *x++ = net_feature((last - mean) * own);
        }
        for (int ahead = 1; other[1] > 0 && ahead <= history->seasonal_span; ahead++)
            *x++ = net_feature((net_other(series, k, history->periods[1] - ahead) - mean) * own);
    }
    for (int k = 0; k < history->cycles; k++)
        for (int harmonic = 1; harmonic <= history->cycle[2 * k + 1]; harmonic++) {
            const double angle = 6.283185307179586 * harmonic * fmod(time / history->cycle[2 * k], 1);
            *x++ = isnan(time) ? 0 : (net_real)sin(angle);
            *x++ = isnan(time) ? 0 : (net_real)cos(angle);
        }
}

/* Turns the readout's outputs `y` into the forecasts of one target. */
static void net_history_decode(const net_history *history, const net_series *series, double level, double knee,
                               const net_real *y, double *forecasts) {
    const int period = history->periods[0], repeats = history->start == NET_LAST_SEASON;
    const double scale = repeats && series->count < period ? 0 : net_history_scale(series);
    for (int ahead = 1; ahead <= NET_HORIZON; ahead++) {
        const double start = repeats && series->count >= period ? net_value(series, (period - ahead % period) % period)
                                                                : level + net_pattern(history, series, ahead);
        const double value = start + scale * y[ahead - 1];
        forecasts[(ahead - 1) * NET_TARGETS] = knee > 0 ? knee * sinh(fmax(-200, fmin(200, value))) : value;
    }
}
