typedef struct {
    int inputs, units, dilation;
    net_real leak, alpha, beta;
    const net_real *v_in, *v;
} net_sor;

static net_real net_squared_distance(const net_real *a, const net_real *b, int count) {
    net_real sum = 0;
    for (int k = 0; k < count; k++) sum += (a[k] - b[k]) * (a[k] - b[k]);
    return sum;
}

/* x_i(n) = (1 - leak) x_i(n - d) + leak exp(-alpha |v_in_i - u(n)|^2 - beta |v_i - x(n - d)|^2) */
static void net_run_sor(const net_sor *sor, const net_real *u, net_real *past, long long n, net_real *x) {
    net_real *before = past + n % sor->dilation * sor->units;
    for (int i = 0; i < sor->units; i++) {
        const net_real far = sor->alpha * net_squared_distance(sor->v_in + i * sor->inputs, u, sor->inputs)
                           + sor->beta * net_squared_distance(sor->v + i * sor->units, before, sor->units);
        x[i] = before[i] + sor->leak * (NET_MATH(exp)(-far) - before[i]);
    }
    net_copy(x, sor->units, before);
}
