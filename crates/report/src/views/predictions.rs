//! Outputs against targets, in the way that suits the task.

use sor_series::Result;
use sor_table::Table;

use super::{anomalies, dynamics, forecasts, labels, values};
use crate::predictions::{Form, Predictions};
use crate::{Metrics, Section};

/// The sections, and whether they show one of `datasets`, which may hold the data that was predicted from.
pub(crate) fn sections(
    table: &Table,
    name: &str,
    datasets: &[(String, Table)],
) -> Result<(Vec<Section>, bool)> {
    let file = Predictions::new(table)?;
    let metrics = Metrics::of(&file, sor_eval::USUAL_WINDOW).ok();
    let (mut sections, shows_data) = match file.form {
        Form::Forecasts(_) => (
            forecasts::sections(&file, metrics.as_ref(), datasets)?
                .into_iter()
                .chain(dynamics::section(&file, datasets)?)
                .collect(),
            true,
        ),
        Form::Anomalies => anomalies::sections(&file, datasets)?,
        Form::Values => (values::sections(&file, metrics.as_ref())?, false),
        Form::Labels(_) if file.is_per_step()? => labels::events(&file, datasets)?,
        Form::Labels(_) => (Vec::new(), false),
    };
    if let Some(metrics) = metrics {
        sections.extend(labels::decisions(
            &metrics,
            metrics.task != "classify" && file.has_background(),
        ));
        sections.push(Section::new("metrics", "metrics", "").listing(metrics.tables()));
    }
    sections.iter_mut().for_each(|section| section.title = format!("{name}: {}", section.title));
    Ok((sections, shows_data))
}
