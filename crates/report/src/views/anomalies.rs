//! The anomaly score under its signal, and each top event beside the normal stretch that is most like it.

use sor_series::{Cell, Reading, Result, runs_of};
use sor_table::Table;

use super::excerpts::{self, Excerpt, Lanes, data_of};
use super::runs::{Run, Runs};
use crate::Section;
use crate::figure::{Figure, GREY, INK, Panel, color};
use crate::predictions::Predictions;

/// The steps of the overview, and the most that are compared around an event.
const SHOWN_STEPS: usize = 100_000;
const COMPARED_STEPS: usize = 400;
const SHOWN_INPUTS: usize = 3;

/// The sections, and whether one of `datasets` gave the signal.
pub(super) fn sections(
    file: &Predictions,
    datasets: &[(String, Table)],
) -> Result<(Vec<Section>, bool)> {
    let mut classes = vec!["0".to_owned(), "1".into()];
    let [_, reported] = Runs::of(file, &mut classes)?;
    let Some(first) =
        file.batches().next().transpose()?.map(|batch| file.sequences(&batch).remove(0).0)
    else {
        return Ok((Vec::new(), false));
    };
    let (sequence, middle) =
        reported.highest.first().map_or((&first, 0), |top| (&top.sequence, top.peak));
    let start = middle.saturating_sub(SHOWN_STEPS / 2);
    let close_up = |(run, number): (&Run, usize)| {
        let title =
            format!("event {number}: sequence {}, score {}", run.sequence, Cell::from(run.score));
        Excerpt::around(
            title,
            &run.sequence,
            run.peak..run.peak + 1,
            (run.steps.len() / 2 + 30).min(COMPARED_STEPS / 2),
        )
    };
    let overview =
        Excerpt::around(format!("sequence {sequence}"), sequence, start..start + SHOWN_STEPS, 0);
    let mut all = Vec::from_iter(
        [overview].into_iter().chain(reported.highest.iter().zip(1..).map(close_up)),
    );
    let labels = ["pred_anomaly", "anomaly"].map(String::from);
    excerpts::read(
        file,
        &mut all,
        &["score_anomaly", "threshold"].map(String::from),
        (&labels, &mut classes),
    )?;
    let source = excerpts::read_inputs(file, &mut all, datasets);
    let (overview, events) = all.split_first_mut().expect("an overview");
    let mut sections = Vec::new();

    if let Some(table) = source.filter(|_| !events.is_empty()) {
        let mut normal = nearest(file, table, (overview, events), &reported.first)?;
        excerpts::read_inputs(file, &mut normal, datasets);
        let orders = Vec::from_iter(
            events.iter().zip(&normal).map(|(event, normal)| most_unlike(event, normal, overview)),
        );
        let panel = |((event, normal), order): ((&Excerpt, &Excerpt), &Vec<usize>)| {
            let mut lanes = Lanes::new(event);
            for &input in order.iter().take(SHOWN_INPUTS).rev() {
                let usual = normal.inputs.get(input).map_or(&[][..], |(_, values)| values);
                lanes.curves(
                    &event.inputs[input].0,
                    &[(usual, GREY), (&event.inputs[input].1, color(1))],
                    &[],
                );
            }
            lanes.under_inputs(0)
        };
        let legend = vec![("event".into(), color(1)), ("nearest normal stretch".into(), GREY)];
        let figure = Figure::new(
            events.iter().zip(&normal).zip(&orders).map(panel).collect(),
            2,
            150 + 35 * overview.inputs.len().min(SHOWN_INPUTS) as u32,
            legend,
        );
        sections.push(Section::new("events", "top events", "Each over the stretch with no alarm that is most like it, in the inputs where the two differ most.").showing(figure));
        overview.inputs = orders[0].iter().map(|&input| overview.inputs[input].clone()).collect();
    }
    let text = if source.is_some() {
        "The sequence with the highest score."
    } else {
        "The sequence with the highest score. Name the data's file too, to see its signal and its top events."
    };
    sections
        .insert(0, Section::new("anomalies", "anomalies", text).showing(whole(overview, &labels)));
    Ok((sections, source.is_some()))
}

fn whole(excerpt: &Excerpt, labels: &[String; 2]) -> Figure {
    let mut lanes = Lanes::new(excerpt);
    for ((name, side), shade) in labels
        .iter()
        .zip(["alarm", "labelled"])
        .zip([color(1), INK])
        .filter(|((name, _), _)| !excerpt.column(name).is_empty())
    {
        lanes.bars(side, excerpt.column(name), |class| (class == 1).then_some(shade));
    }
    // High peaks would leave the threshold no room.
    let [scores, threshold] = ["score_anomaly", "threshold"]
        .map(|name| Vec::from_iter(excerpt.column(name).iter().map(|score| score.asinh())));
    lanes.curves("score", &[(&scores, color(0)), (&threshold, color(1))], &[]);
    let panel: Panel = lanes.under_inputs(SHOWN_INPUTS + 1);
    let height = 70 + 70 * panel.y.categories.len() as u32;
    Figure::new(
        vec![panel],
        1,
        height,
        vec![("score, compressed".into(), color(0)), ("threshold and alarms".into(), color(1))],
    )
}

/// What each input's differences are multiplied by, so that all count alike.
fn gains(overview: &Excerpt) -> Vec<f64> {
    let gain = |(_, values): &(String, Vec<f64>)| {
        let mean = sor_eval::mean(values.iter().copied());
        Some(sor_eval::mean(values.iter().map(|value| (value - mean).powi(2))).recip())
            .filter(|gain| gain.is_finite())
            .unwrap_or(0.0)
    };
    overview.inputs.iter().map(gain).collect()
}

/// The inputs, those in which `event` differs most from `normal` first.
fn most_unlike(event: &Excerpt, normal: &Excerpt, overview: &Excerpt) -> Vec<usize> {
    let each = event.inputs.iter().zip(&normal.inputs).zip(gains(overview));
    let gaps = Vec::from_iter(each.map(|(((_, a), (_, b)), gain)| {
        gain * sor_eval::mean(a.iter().zip(b).map(|(a, b)| (a - b).powi(2))).max(0.0)
    }));
    let mut order = Vec::from_iter(0..gaps.len());
    order.sort_by(|&a, &b| gaps[b].total_cmp(&gaps[a]));
    order
}

/// For each of `events`, the stretch of its length that is nearest to it and touches none of `alarms`.
fn nearest(
    file: &Predictions,
    table: &Table,
    (overview, events): (&Excerpt, &[Excerpt]),
    alarms: &[Run],
) -> Result<Vec<Excerpt>> {
    let (gains, mut best) = (
        gains(overview),
        Vec::from_iter(events.iter().map(|_| (f64::INFINITY, Excerpt::default()))),
    );
    let (dataset, mut searched) = (data_of(file, table, Reading::AS_STORED)?, 0);
    for chunk in dataset.chunks() {
        let chunk = chunk?;
        for (sequence, rows) in runs_of(&chunk.sequence) {
            for (event, (least, best)) in events.iter().zip(&mut best) {
                let length = event.inputs.first().map_or(0, |(_, values)| values.len());
                let own =
                    alarms.iter().filter(|run| run.sequence == sequence).map(|run| &run.steps);
                let taken =
                    Vec::from_iter(own.chain((event.sequence == sequence).then_some(&event.steps)));
                for first in
                    (rows.start..(rows.end + 1).saturating_sub(length.max(1))).take(SHOWN_STEPS)
                {
                    let (steps, mut sum) = (chunk.step[first]..chunk.step[first] + length, 0.0);
                    let is_nearer = (0..length).step_by(length / 64 + 1).all(|step| {
                        let each =
                            event.inputs.iter().zip(chunk.inputs_at(first + step)).zip(&gains);
                        sum += each
                            .map(|((own, other), gain)| {
                                (gain * (own.1[step] - other).powi(2)).max(0.0)
                            })
                            .sum::<f64>();
                        sum < *least
                    });
                    if is_nearer
                        && taken
                            .iter()
                            .all(|other| other.end <= steps.start || steps.end <= other.start)
                    {
                        (*least, *best) =
                            (sum, Excerpt::around(String::new(), &sequence, steps, 0));
                    }
                }
            }
        }
        searched += chunk.rows();
        if searched >= SHOWN_STEPS {
            break;
        }
    }
    Ok(best.into_iter().map(|(_, own)| own).collect())
}
