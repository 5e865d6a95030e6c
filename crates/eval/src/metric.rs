//! The figures of merit, by type.

use std::fmt;

macro_rules! metrics {
    ($($variant:ident $name:literal $meaning:literal,)*) => {
        /// A figure of merit.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Metric {
            $(#[doc = $meaning] $variant,)*
        }

        impl Metric {
            /// What tables and files call it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

metrics! {
    Nrmse "nrmse" "The root of [`Metric::Nmse`].",
    Nmse "nmse" "The mean squared error over the target's variance; for a forecast, that within each series.",
    Mse "mse" "The mean squared error.",
    Rmse "rmse" "Its root.",
    Mae "mae" "The mean absolute error.",
    Mase "mase" "The mean absolute error over that of the seasonal naive forecast in the series' past.",
    Coverage "coverage" "The share of outcomes that lie within their interval.",
    QuantileLoss "quantile_loss" "Twice the mean pinball loss of the quantiles, scaled as [`Metric::Mase`] is.",
    ValidTime "valid_time" "The mean steps before a forecast's error passes 0.4 deviations.",
    Capacity "capacity" "The sum over the targets of their squared correlation with the outputs.",
    Accuracy "accuracy" "The share of decisions that are right.",
    BalancedAccuracy "balanced_accuracy" "The mean recall of the classes that occur.",
    Precision "precision" "The share of reported steps that are right.",
    Recall "recall" "The share of true steps that are reported.",
    F1 "f1" "The harmonic mean of those two.",
    AveragePrecision "average_precision" "The area under the curve of precision against recall, as a mean over the classes of events.",
    CalibrationError "calibration_error" "The mean gap between the probability of the likeliest class and the share of such rows in which it is right.",
    EventPrecision "event_precision" "The share of reported events that touch a true one.",
    EventRecall "event_recall" "The share of true events that a reported one touches.",
    EventF1 "event_f1" "The harmonic mean of those two.",
    Events "events" "The number of true events.",
    FalseAlarms "false_alarms" "The reported events that touch no true one.",
    FalseAlarmRate "false_alarm_rate" "The false alarms per 10,000 rows.",
    VusPr "vus_pr" "The mean average precision of an anomaly score, over margins around each anomaly.",
    Delay "delay" "The mean steps from the start of a true event to its detection.",
    Rows "rows" "The rows that were scored.",
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Some figures of merit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scores(pub Vec<(Metric, f64)>);

impl Scores {
    /// The figure, or NaN if there is none.
    pub fn get(&self, metric: Metric) -> f64 {
        self.0.iter().find(|(other, _)| *other == metric).map_or(f64::NAN, |(_, value)| *value)
    }
}

/// What some figures are of. A part that is `None` stands for all.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Subject<'a> {
    /// The number of a target or a class.
    pub target: Option<usize>,
    /// The steps ahead, from 1.
    pub horizon: Option<usize>,
    /// The name of a series.
    pub sequence: Option<&'a str>,
}

/// Turns what it has been shown into figures.
pub trait Scorer {
    /// The figures over everything.
    fn overall(&self) -> Scores;

    /// Those of each target or class, horizon and series.
    fn details(&self) -> Vec<(Subject<'_>, Scores)>;
}
