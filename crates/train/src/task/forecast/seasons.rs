//! The periods of the series that are forecast.

use crate::Survey;

/// A calendar's cycle is followed up to this many steps: a week of five-minute rows.
const LONGEST: usize = 2016;
/// The longest period that is looked for in the data, and the values that are looked at.
const LONGEST_SOUGHT: usize = 512;
const SAMPLED_VALUES: usize = 1 << 14;
const LONGEST_SAMPLE: usize = 4096;

/// At most two, shortest first: the `given` one, or those of the time axis, or else those that the
/// values of `inputs` show. Each must fit twice into a usual sequence.
pub(super) fn find(survey: &Survey, inputs: &[usize], given: Option<usize>) -> Vec<usize> {
    let of_axis = survey.dataset.profile().axis.as_ref().map_or(Vec::new(), |axis| axis.periods());
    let fitting = of_axis
        .iter()
        .copied()
        .filter(|&period| period <= LONGEST && 2 * period <= survey.median_length());
    match given {
        Some(1) => Vec::new(),
        Some(given) => [given]
            .into_iter()
            .chain(fitting.filter(|&other| other > given && other % given == 0).max())
            .collect(),
        None if of_axis.first().is_some_and(|&period| period <= LONGEST) => fitting.collect(),
        None => of_values(&sample(survey, inputs)),
    }
}

/// The ends of some series, each without its drift and in units of its own spread.
fn sample(survey: &Survey, inputs: &[usize]) -> Vec<Vec<f32>> {
    let Some(head) = survey.dataset.head() else { return Vec::new() };
    let spans = survey
        .starts
        .windows(2)
        .map(|own| own[0]..own[1].min(head.rows()))
        .take_while(|rows| !rows.is_empty());
    let (mut all, mut room) = (Vec::new(), SAMPLED_VALUES);
    for (rows, &input) in
        spans.flat_map(|rows| inputs.iter().map(move |input| (rows.clone(), input)))
    {
        let rows = rows.start.max(rows.end.saturating_sub(LONGEST_SAMPLE))..rows.end;
        let values: Vec<f64> =
            rows.map(|row| head.inputs[[row, input]]).skip_while(|value| value.is_nan()).collect();
        let half = values.len() / 2;
        let drift =
            sor_eval::mean(values.iter().zip(&values[half..]).map(|(a, b)| b - a)) / half as f64;
        let level: Vec<f64> =
            values.iter().zip(0..).map(|(value, step)| value - drift * f64::from(step)).collect();
        let mean = sor_eval::mean(level.iter().copied());
        let spread = sor_eval::mean(level.iter().map(|value| (value - mean).abs()));
        if spread > 0.0 {
            let plain =
                |value: &f64| if value.is_nan() { 0.0 } else { ((value - mean) / spread) as f32 };
            all.push(level.iter().map(plain).collect());
        }
        room = room.saturating_sub(values.len());
        if room == 0 {
            break;
        }
    }
    all
}

/// A period is a lag at which the series come back much nearer to themselves than at shorter lags,
/// and do so again at twice that lag.
fn of_values(series: &[Vec<f32>]) -> Vec<usize> {
    let count: usize = series.iter().map(Vec::len).sum();
    let reach = (count.checked_div(series.len()).unwrap_or(0) / 3).min(LONGEST_SOUGHT);
    let distance = |lag: usize| {
        let pairs = series
            .iter()
            .filter(|own| own.len() > lag)
            .map(|own| (ndarray::aview1(&own[lag..]), ndarray::aview1(&own[..own.len() - lag])));
        let (sum, count) = pairs.fold((0.0, 0), |(sum, count), (later, earlier)| {
            (sum + (&later - &earlier).abs().sum(), count + later.len())
        });
        sum / count as f32
    };
    let distances: Vec<f32> = (0..=reach + 1).map(distance).collect();
    let depth = |lag: usize| {
        1.0 - distances[lag] / distances[lag / 2..lag].iter().copied().fold(0.0, f32::max)
    };
    let is_dip =
        |&lag: &usize| distances[lag] < distances[lag - 1] && distances[lag] <= distances[lag + 1];
    let least = 0.08 + 2.5 / (count as f32).sqrt();
    let comes_again =
        |&lag: &usize| distance(2 * lag) < (1.0 - 0.4 * depth(lag)) * distance(3 * lag / 2);
    let dips: Vec<usize> =
        (2..=reach).filter(is_dip).filter(|&lag| depth(lag) > least).filter(comes_again).collect();
    let deepest = dips.iter().map(|&lag| depth(lag)).fold(0.0, f32::max);
    let Some(&short) = dips.iter().find(|&&lag| depth(lag) >= 0.7 * deepest) else {
        return Vec::new();
    };
    let long = (2 * short..=reach)
        .step_by(short)
        .find(|&lag| distances[lag] < (0.9 - least) * distances[short]);
    [short].into_iter().chain(long).collect()
}
