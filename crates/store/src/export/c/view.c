enum { NET_DIFFERENCE, NET_BOTH, NET_MEAN };

/* What a part sees of the values `u`. `past` holds their last `d` rows. */
static void net_view(int view, int d, const net_real *u, int width, net_real *past, long long n,
                     net_real *seen) {
    net_real *oldest = past + n % d * width;
    for (int k = 0; k < width; k++) {
        const net_real change = n >= d ? u[k] - oldest[k] : 0;
        oldest[k] = u[k];
        seen[k] = view == NET_DIFFERENCE ? change : u[k];
        if (view == NET_BOTH) seen[width + k] = change;
        if (view == NET_MEAN) {
            const int rows = n < d ? (int)n + 1 : d;
            net_real sum = 0;
            for (int row = 0; row < rows; row++) sum += past[row * width + k];
            seen[k] = sum / (net_real)rows;
        }
    }
}
