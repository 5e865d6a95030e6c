/* Scores the next row that waits, from the cubed distances of the windows that hold it. Each of
 * `net_terms` has a span, a washout, a usual value and a unit. */
static int net_score(net_state *state, float *outputs) {
    const long long row = state->scored++;
    double sum = 0, count = 0;
    for (int term = 0; term < NET_TERMS; term++) {
        const double *own = net_terms + 4 * term;
        const long long first = row > own[1] ? row : (long long)own[1];
        const long long end = row + own[0] < state->steps ? row + (long long)own[0] : state->steps;
        double cubes = 0;
        for (long long n = first; n < end; n++) cubes += state->cubes[n % (NET_LATE + 1) * NET_TERMS + term];
        if (first < end) sum += 10 * asinh((cubes / (double)(end - first) - own[2]) / own[3] / 10), count++;
    }
    const double score = count > 0 ? sum / count : 0;
    outputs[0] = (float)score;
    state->decision = score > (state->decision ? NET_RELEASE : NET_THRESHOLD);
    return (int)state->decision;
}

int net_finish(net_state *state, float *outputs) {
    return state->scored < state->steps ? net_score(state, outputs) : -1;
}
