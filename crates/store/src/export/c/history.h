/* What is remembered of a series that is scaled by its own past. */
typedef struct {
    long long count, other_counts[NET_OTHERS];
    /* The series with its gaps filled, and the same without its seasonal pattern. */
    double values[NET_REACH], adjusted[NET_REACH];
    double levels[3], changes[2], changes_seen;
    /* Five levels from slow to fast, their errors, and the line through all the values. */
    double smoothed[5], errors[5], mean, covariance;
    /* Phase by phase, of the short season and then of any long one. */
    double profile[NET_PHASES], pattern[NET_PHASES], sums[NET_PHASES][4], windows[2];
    double others[NET_OTHERS][NET_OTHER_REACH], other_means[NET_OTHERS];
} net_series;
