static inline net_real net_clamp(net_real value, net_real low, net_real high) {
    return value < low ? low : value > high ? high : value;
}

static inline net_real net_dot(const net_real *a, const net_real *b, int count) {
    net_real sum = 0;
    for (int k = 0; k < count; k++) sum += a[k] * b[k];
    return sum;
}

/* y = W [1; x] */
static inline void net_linear(const net_real *w, int rows, const net_real *x, int width, net_real *y) {
    for (int row = 0; row < rows; row++, w += 1 + width) y[row] = w[0] + net_dot(w + 1, x, width);
}

static inline void net_copy(const net_real *from, int count, net_real *to) {
    for (int k = 0; k < count; k++) to[k] = from[k];
}

/* A mean that forgets at `rate`, and is the plain mean for as long as that forgets faster. */
static inline void net_leak(double *mean, double value, double rate, double count) {
    *mean += (rate * count >= 1 ? rate : 1 / count) * (value - *mean);
}

/* Of `count` values in a ring, the one `lag` before the last. The first stands in for earlier ones. */
static inline double net_back(const double *ring, int length, long long count, int lag) {
    return ring[count > lag ? (count - lag - 1) % length : 0];
}
