/* Takes a logger's code for "no value" as missing, and treats a lone wild value. `ranges` are three
 * pairs of bounds: the plain values, those that are not yet wild, and where a wild one is moved to. */
static double net_clean(double value, const double *ranges, double *was_far, int is_first) {
    const int is_alone = !is_first && *was_far == 0;
    *was_far = 0;
    if (!(value < ranges[0] || value > ranges[1])) return value;
    for (unsigned k = 0; k < sizeof net_codes / sizeof *net_codes; k++)
        if (fabs(value - net_codes[k]) <= 1e-7 * fabs(net_codes[k])) return NAN;
    if (!(fabs(value) <= 1e30)) return NAN;
    *was_far = 1;
    if (!is_alone || (value >= ranges[2] && value <= ranges[3])) return value;
    return value < ranges[2] ? ranges[4] : ranges[5];
}
