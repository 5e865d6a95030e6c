/* A value as the layers see it. A missing one is the one before, or at first the training mean.
 * `column` is that mean, what is taken from the value, and what the rest is multiplied by. */
static net_real net_scale(const double *column, double value, double *last, long long n) {
    if (!isnan(value)) *last = value;
    else if (n == 0) *last = column[0];
    return (net_real)fmax(-1e18, fmin(1e18, (*last - column[1]) * column[2]));
}
