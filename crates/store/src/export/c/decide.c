/* Each class sums its lead in evidence over the one that is reported, and takes over once that sum
 * passes the patience. With `thresholds`, class 0 is a background. It overwrites the `scores`. */
static int net_decide(net_state *state, double *scores, const double *thresholds, double patience) {
    net_calibrate(scores, !thresholds || NET_OUTPUTS == 2);
    for (int k = NET_OUTPUTS - 1; thresholds && k >= 0; k--) {
        const double odds = NET_OUTPUTS == 2 ? scores[1] - scores[0]
                                             : log(fmax(scores[k], 1e-15) / fmax(1 - scores[k], 1e-15));
        scores[k] = k > 0 ? odds - thresholds[k] : 0;
    }
    if (state->steps == 1 && !thresholds) state->decision = net_highest(scores);
    for (int k = 0; k < NET_OUTPUTS; k++)
        state->leads[k] = fmax(0, state->leads[k] + scores[k] - scores[state->decision]);
    const int leader = net_highest(state->leads);
    if (state->leads[leader] > patience) {
        state->decision = leader;
        for (int k = 0; k < NET_OUTPUTS; k++) state->leads[k] = 0;
    }
    return (int)state->decision;
}
