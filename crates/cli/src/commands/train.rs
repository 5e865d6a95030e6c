use std::path::PathBuf;

use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;
use serde_json::{Map, Value, json};
use sor_eval::Metric;
use sor_search::{Budget, Choice, choose_default};
use sor_series::Cell;
use sor_store::{Content, Footprint, KINDS, Stored};
use sor_table::Table;
use sor_train::Problem;

use crate::columns::Columns;
use crate::console::Console;
use crate::errors::Blame;
use crate::files::{Outputs, hashing};
use crate::learning::{Seed, TaskArguments};
use crate::usage;

/// Train a model, and say how good it is
///
/// With no spec, a few fixed candidates are compared on held-out parts of the data, and the best is
/// kept. Models that give numbers are blended.
#[derive(Args)]
#[command(after_help = "\
Examples:
  sor train room.csv --task detect --target occupied -o model.parquet
  sor train load.csv --task forecast --horizon 24 -o model.parquet
  sor train Gestures_TRAIN.ts -o model.parquet
  sor train train.parquet --spec model.toml -o model.parquet")]
pub struct Train {
    /// The training data
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// The model's settings, in TOML
    #[arg(long, value_name = "FILE", conflicts_with = "from")]
    spec: Option<PathBuf>,
    /// Keep the layers of this reservoir or model, and fit only the readout that its spec describes
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// The model to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Keep what `sor export` makes of the model, its flash and RAM together, within this size, such as 64kB
    #[arg(long, value_name = "SIZE")]
    max_size: Option<ByteSize>,
    /// Print the comparison as JSON, in place of the table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    seed: Seed,
    #[command(flatten)]
    task: TaskArguments,
    #[command(flatten)]
    columns: Columns,
}

impl Train {
    pub fn run(self, console: &Console) -> Result<()> {
        if self.from.is_some() && self.seed.is_given() {
            return Err(usage(
                "the layers of --from are already drawn, so --seed would change nothing",
            ));
        }
        let spec = self.spec.as_ref().map(|path| self.seed.spec(path)).transpose()?;
        let earlier = self.from.as_ref().map(|path| Stored::load(path, &KINDS)).transpose()?;
        let inputs = || self.data.iter().chain(&self.from);
        let output = Outputs::apart_from(inputs().chain(&self.spec)).claim_weights(&self.output)?;
        let table =
            self.columns.places.table(&self.data, earlier.as_ref().map(|own| &own.spelling))?;
        let task = self.task.resolve(&table)?;

        let learn = || -> Result<Account> {
            let dataset = self.columns.open(
                &table,
                task.reading(),
                earlier.as_ref().map(|own| own.columns().0),
                console,
            )?;
            let (problem, context) = (Problem::new(&dataset, task)?, &console.context);
            console.add_findings(&dataset);
            let budget = self
                .max_size
                .map(|size| Budget { bytes: size.as_u64() as usize, size_of: Footprint::bytes_of });
            let only = |trained| Choice::only(&problem, "this model", trained);
            let choice = match (&spec, earlier.as_ref().map(|own| &own.content)) {
                (Some(spec), _) => problem.train(spec, context).map(only),
                (_, Some(Content::Reservoir(reservoir, _))) => {
                    problem.fit(reservoir, context).map(only)
                }
                (_, Some(Content::Model(model))) => {
                    problem.fit(&model.main_member().without_readout()?, context).map(only)
                }
                (None, None) => choose_default(&problem, self.seed.value(), budget, context),
            };
            let choice = choice
                .and_then(|own| {
                    budget.map_or(Ok(()), |budget| budget.check(&own.trained.model)).map(|()| own)
                })
                .blame(self.spec.as_ref().or(self.from.as_ref()).unwrap_or(&self.data[0]))?;
            Ok(Account::new(&problem, choice, &table, console))
        };
        let (summary, inputs) = hashing(inputs(), learn)?;
        summary.stored.save(output, inputs)?;
        if self.json {
            console.print(format_args!("{:#}\n", summary.to_json()))
        } else {
            console.print(summary)
        }
    }
}

/// A trained model, and what its user is told of it.
pub struct Account {
    pub stored: Stored,
    figures: Vec<(&'static str, Cell)>,
}

impl Account {
    /// Also warns of what is amiss with the model.
    pub fn new(
        problem: &Problem,
        Choice { trained, comparison, .. }: Choice,
        table: &Table,
        console: &Console,
    ) -> Self {
        let model = &trained.model;
        trained.warnings(problem).iter().for_each(|warning| console.warn(warning));
        let ridge = model.members[0].readout.spec.ridge.filter(|_| model.members.len() == 1);
        let figures = vec![
            ("training nrmse", trained.train.get(Metric::Nrmse).into()),
            ("ridge", ridge.into()),
            ("washout", Some(model.washout()).filter(|_| model.lookahead().is_none()).into()),
            ("threshold", model.threshold().into()),
            ("lookahead", model.lookahead().into()),
        ];
        Self {
            figures,
            stored: Stored { spelling: table.spelling(), comparison, ..trained.model.into() },
        }
    }

    fn to_json(&self) -> Value {
        let mut object: Map<_, _> = self
            .figures
            .iter()
            .map(|(name, value)| (name.replace(' ', "_"), json!(value)))
            .collect();
        object.extend([
            ("task".into(), json!(self.stored.model().map(|model| model.task.to_string()))),
            ("models".into(), json!(self.stored.comparison.objects())),
        ]);
        object.into()
    }
}

impl std::fmt::Display for Account {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        if !self.stored.comparison.rows().is_empty() {
            write!(f, "On held-out training data:\n{}", self.stored.comparison)?;
        }
        let known = self
            .figures
            .iter()
            .filter(|(_, value)| *value != Cell::Null)
            .map(|(name, value)| format!("{name} {value}"));
        writeln!(f, "{}", known.collect::<Vec<_>>().join(", "))
    }
}
