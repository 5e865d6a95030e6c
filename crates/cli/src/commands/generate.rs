use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use sor_datasets::{Digits, Draw, Glyphs, Patterns, Series, Split, System};

use crate::console::Console;
use crate::files::Outputs;
use crate::usage;

/// Generate a dataset
#[derive(Args)]
#[command(after_help = "\
Examples:
  sor generate patterns --patterns 5 --steps 50000 --seed 1 --split train -o train.parquet
  sor generate digits --usps usps_all.mat --split test -o test.parquet")]
pub struct Generate {
    #[command(subcommand)]
    generator: Generator,
}

#[derive(Subcommand)]
enum Generator {
    /// Patterns that fade in and out of red noise, with their envelopes as targets
    Patterns {
        #[command(flatten)]
        shape: Shape,
        #[command(flatten)]
        long: Long,
    },
    /// Short sequences with one pattern each, which is their label
    Clips {
        #[command(flatten)]
        shape: Shape,
        /// How many sequences
        #[arg(long, value_name = "N", default_value_t = 200)]
        sequences: usize,
        #[command(flatten)]
        instance: Instance,
    },
    /// Strings of handwritten digits, with an indicator per digit as targets
    Digits {
        /// The USPS images: usps_all.mat, zip.train.gz or zip.test.gz
        #[arg(long, value_name = "FILE", default_value = "data/raw/usps_all.mat")]
        usps: PathBuf,
        /// A digit starts 16 columns after the last, give or take this many
        #[arg(long, value_name = "N", default_value_t = Digits::default().jitter)]
        jitter: usize,
        /// Columns from a digit's start to its indicator's
        #[arg(long, value_name = "N", default_value_t = Digits::default().delay)]
        delay: usize,
        /// Columns that an indicator lasts
        #[arg(long, value_name = "N", default_value_t = Digits::default().duration)]
        duration: usize,
        #[command(flatten)]
        long: Long,
    },
    /// The NARMA-10 system: its input, and its output as the target
    #[command(visible_alias = "narma10")]
    Narma(Long),
    /// The Mackey-Glass series
    MackeyGlass {
        /// The delay
        #[arg(long, value_name = "N", default_value_t = 17)]
        tau: usize,
        #[command(flatten)]
        long: Long,
    },
    /// The Lorenz system
    Lorenz {
        /// The time between rows
        #[arg(long, default_value_t = 0.02)]
        dt: f64,
        #[command(flatten)]
        long: Long,
    },
    /// The Lorenz-96 system, on a ring of points
    #[command(name = "lorenz-96", visible_alias = "lorenz96")]
    Lorenz96 {
        /// How many points
        #[arg(long, value_name = "N", default_value_t = 40)]
        points: usize,
        /// The forcing F
        #[arg(long, value_name = "F", default_value_t = 8.0)]
        forcing: f64,
        /// The time between rows
        #[arg(long, default_value_t = 0.05)]
        dt: f64,
        #[command(flatten)]
        long: Long,
    },
    /// The Kuramoto-Sivashinsky equation, on a ring of points
    #[command(visible_alias = "ks")]
    KuramotoSivashinsky {
        /// How many points
        #[arg(long, value_name = "N", default_value_t = 128)]
        points: usize,
        /// The length of the ring
        #[arg(long, value_name = "L", default_value_t = 100.0)]
        length: f64,
        /// The time between rows
        #[arg(long, default_value_t = 0.25)]
        dt: f64,
        #[command(flatten)]
        long: Long,
    },
    /// Noise with its own past as targets, on which `evaluate` gives the memory capacity
    Memory {
        /// How many steps back the targets reach
        #[arg(long, value_name = "N", default_value_t = 200)]
        delays: usize,
        #[command(flatten)]
        long: Long,
    },
}

#[derive(Args)]
struct Shape {
    /// How many different patterns
    #[arg(long, value_name = "N", default_value_t = Patterns::default().patterns)]
    patterns: usize,
    /// Input channels
    #[arg(long, value_name = "N", default_value_t = Patterns::default().channels)]
    channels: usize,
    /// Steps that a pattern lasts
    #[arg(long, value_name = "N", default_value_t = Patterns::default().length)]
    length: usize,
    /// The fewest steps between patterns
    #[arg(long, value_name = "N", default_value_t = Patterns::default().min_gap)]
    min_gap: usize,
    /// The most steps between patterns
    #[arg(long, value_name = "N", default_value_t = Patterns::default().max_gap)]
    max_gap: usize,
    /// The share of the frequencies that the noise keeps
    #[arg(long, value_name = "SHARE", default_value_t = Patterns::default().band)]
    band: f64,
    /// How much the pace of time varies, from 0 to 0.99
    #[arg(long, value_name = "SHARE", default_value_t = Patterns::default().warp)]
    warp: f64,
}

#[derive(Args)]
struct Long {
    /// How many steps
    #[arg(long, value_name = "N", default_value_t = 50_000)]
    steps: usize,
    /// Give targets to the first N steps only [default: to all]
    #[arg(long, value_name = "N")]
    labelled: Option<usize>,
    #[command(flatten)]
    instance: Instance,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Train,
    Test,
}

#[derive(Args)]
struct Instance {
    /// Selects the instance
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// The part of the instance. The two share their patterns, and no noise or image
    #[arg(long, default_value = "train")]
    split: Part,
    /// The dataset to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

impl From<Shape> for Patterns {
    fn from(Shape { patterns, channels, length, min_gap, max_gap, band, warp }: Shape) -> Self {
        Self { patterns, channels, length, min_gap, max_gap, band, warp }
    }
}

impl Instance {
    fn write(
        self,
        source: Option<&PathBuf>,
        console: &Console,
        series: impl FnOnce(Draw) -> sor_datasets::Result<Series>,
    ) -> Result<()> {
        let split = if let Part::Train = self.split { Split::Train } else { Split::Test };
        let series = series(Draw { seed: self.seed, split }).map_err(|error| match error {
            sor_datasets::Error::Setting(cause) => usage(cause),
            other => other.into(),
        })?;
        Ok(series.write(Outputs::apart_from(source).claim(&self.output)?, |rows| {
            console.context.advance(rows)
        })?)
    }
}

impl Long {
    fn write(
        self,
        source: Option<&PathBuf>,
        console: &Console,
        series: impl FnOnce(usize, Draw) -> sor_datasets::Result<Series>,
    ) -> Result<()> {
        console.context.begin("generating", Some(self.steps));
        self.instance.write(source, console, |draw| {
            let series = series(self.steps, draw)?;
            match self.labelled {
                Some(rows) => series.labelled(rows),
                None => Ok(series),
            }
        })
    }
}

impl Generate {
    pub fn run(self, console: &Console) -> Result<()> {
        let system = |long: Long, system: System| {
            long.write(None, console, |steps, draw| system.series(steps, draw))
        };
        match self.generator {
            Generator::Patterns { shape, long } => {
                long.write(None, console, |steps, draw| Patterns::from(shape).series(steps, draw))
            }
            Generator::Clips { shape, sequences, instance } => {
                console.context.begin("generating", None);
                instance.write(None, console, |draw| Patterns::from(shape).clips(sequences, draw))
            }
            Generator::Digits { usps, jitter, delay, duration, long } => {
                long.write(Some(&usps), console, |steps, draw| {
                    Digits { jitter, delay, duration }.series(&Glyphs::read(&usps)?, steps, draw)
                })
            }
            Generator::Narma(long) => system(long, System::Narma),
            Generator::MackeyGlass { tau, long } => system(long, System::MackeyGlass { tau }),
            Generator::Lorenz { dt, long } => system(long, System::Lorenz { dt }),
            Generator::Lorenz96 { points, forcing, dt, long } => {
                system(long, System::Lorenz96 { points, forcing, dt })
            }
            Generator::KuramotoSivashinsky { points, length, dt, long } => {
                system(long, System::KuramotoSivashinsky { points, length, dt })
            }
            Generator::Memory { delays, long } => system(long, System::Memory { delays }),
        }
    }
}
