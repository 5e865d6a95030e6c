/* v = (asinh((u - a) / b) - c) / d, with a row a, b, c, d for each value */
static void net_squash(const net_real *row, const net_real *u, int width, net_real *seen) {
    for (int k = 0; k < width; k++, row += 4)
        seen[k] = (NET_MATH(asinh)(net_clamp((u[k] - row[0]) / row[1], -1e9f, 1e9f)) - row[2]) / row[3];
}
