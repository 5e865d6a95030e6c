typedef struct {
    int inputs, units, dilation, is_linear;
    net_real leak;
    const net_real *w_in, *w, *start;
    /* For a sparse W: the entries in each row, and the column of each entry. */
    const unsigned short *counts, *columns;
} net_esn;

/* x(n) = (1 - leak) x(n - d) + leak tanh(W_in [1; u(n)] + W x(n - d)) */
static void net_run_esn(const net_esn *esn, const net_real *u, net_real *past, long long n, net_real *x) {
    const net_real *w = esn->w;
    const unsigned short *column = esn->columns;
    net_real *before = past + n % esn->dilation * esn->units;
    for (int i = 0; i < esn->units && n < esn->dilation; i++) before[i] = esn->start ? esn->start[i] : 0;
    net_linear(esn->w_in, esn->units, u, esn->inputs, x);
    for (int i = 0; i < esn->units; i++) {
        const int count = esn->counts ? esn->counts[i] : esn->units;
        net_real sum = x[i];
        for (int k = 0; k < count; k++) sum += *w++ * before[esn->counts ? *column++ : k];
        x[i] = before[i] + esn->leak * ((esn->is_linear ? sum : NET_MATH(tanh)(sum)) - before[i]);
    }
    net_copy(x, esn->units, before);
}
