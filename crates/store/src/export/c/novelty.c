typedef struct {
    int width, channels, units;
    const unsigned short *features;
    /* Row i of the whitening has a bias and i + 1 weights. */
    const net_real *whitening, *centres;
} net_yardstick;

/* Raises `squares` to the squared distances of some of the values `x`: Mahalanobis's, and that to the
 * nearest unit once each channel's own mean is out of the window. `z` is room to work in. */
static void net_measure(const net_yardstick *stick, const net_real *x, net_real *z, net_real *squares) {
    const net_real *row = stick->whitening, share = 1 / (net_real)stick->width;
    net_real whitened = 0, nearest = INFINITY;
    for (int i = 0; i < stick->width; row += i++ + 2) {
        z[i] = net_clamp(x[stick->features[i]], -1000, 1000);
        const net_real sum = row[0] + net_dot(row + 1, z, i + 1);
        whitened += sum * sum;
    }
    for (int channel = 0; channel < stick->channels; channel++) {
        net_real mean = 0;
        for (int i = channel; i < stick->width; i += stick->channels) mean += z[i] * (net_real)stick->channels * share;
        for (int i = channel; i < stick->width; i += stick->channels) z[i] -= mean;
    }
    for (int unit = 0; unit < stick->units; unit++) {
        const net_real *centre = stick->centres + unit * stick->width;
        net_real square = 0;
        for (int i = 0; i < stick->width; i++) square += (z[i] - centre[i]) * (z[i] - centre[i]);
        if (square < nearest) nearest = square;
    }
    squares[0] = NET_MATH(fmax)(squares[0], whitened * share);
    squares[1] = NET_MATH(fmax)(squares[1], NET_MATH(fmax)(nearest, (net_real)1e-5 * net_dot(z, z, stick->width)) * share);
}
