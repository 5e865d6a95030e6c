/* What one target's own past says about the size of its forecast errors. */
typedef struct {
    long long count;
    double values[NET_SEASONS_AHEAD + 1];
    /* Over a step, a season and the horizon: the recent and the whole mean change, and their count. */
    double changes[3][3];
    double least, zeros, stale, level;
} net_gauge;
