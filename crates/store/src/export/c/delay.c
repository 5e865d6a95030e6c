typedef struct {
    int inputs, lags, dilation, products;
    /* Each product is of two earlier outputs. */
    const unsigned short *factors;
} net_delay;

/* The last rows of u, newest first and zero before the start, and then their products. */
static void net_run_delay(const net_delay *line, const net_real *u, net_real *past, long long n, net_real *x) {
    const int rows = (line->lags - 1) * line->dilation + 1, now = (int)(n % rows);
    net_copy(u, line->inputs, past + now * line->inputs);
    for (int lag = 0; lag < line->lags; lag++) {
        const int row = (now + rows - lag * line->dilation) % rows;
        net_copy(past + row * line->inputs, line->inputs, x + lag * line->inputs);
    }
    for (int k = 0; k < line->products; k++)
        x[line->lags * line->inputs + k] = x[line->factors[2 * k]] * x[line->factors[2 * k + 1]];
}
