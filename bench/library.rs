//! Times one job through the libraries, and prints its figures as JSON.
//!
//! ```text
//! library fit SPEC TRAIN TEST REPEATS      build, fit and predict
//! library pretrain SPEC TRAIN TEST REPEATS learning alone
//! library step SPEC TRAIN TEST REPEATS     one streamed step
//! library peak                             what one core can do at best
//! ```

use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use ndarray::s;
use pulp::Simd;
use serde_json::{Value, json};
use sor_eval::Metric;
use sor_series::{Chunk, Dataset};
use sor_table::{Selection, Table};
use sor_train::{Context, Isa, Problem, Session, Spec, Task};

#[global_allocator]
static ALLOCATOR: sor_cli::Allocator = sor_cli::Allocator;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let figures = match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["peak"] => pulp::Arch::new().dispatch(Peak),
        &[job, spec, train, test, repeats] => {
            let (spec, repeats) = (std::fs::read_to_string(spec)?.parse()?, repeats.parse()?);
            let (train, test) = (load(train)?, load(test)?);
            rayon::ThreadPoolBuilder::new()
                .build()?
                .install(|| time(job, &spec, &train, &test, repeats))?
        }
        _ => return Err("see the top of bench/library.rs for the arguments".into()),
    };
    println!("{figures}");
    Ok(())
}

fn load(path: &str) -> Result<Chunk> {
    let file =
        Table::open(Path::new(path))?.dataset(&Selection::default(), Task::Regress.reading())?;
    Ok(Chunk::concat(&file.chunks().collect::<std::result::Result<Vec<_>, _>>()?))
}

/// As a caller with plain arrays makes it.
fn dataset(rows: &Chunk, targets: usize) -> Result<Dataset> {
    let targets = rows.targets.slice(s![.., ..targets]).to_owned();
    Ok(Dataset::from_arrays(rows.inputs.to_owned(), targets, Task::Regress.reading())?)
}

fn time(job: &str, spec: &Spec, training: &Chunk, test: &Chunk, repeats: u64) -> Result<Value> {
    let targets = training.targets.ncols();
    let wanted = std::env::var("SOR_SIMD").ok();
    let isa = Isa::available()
        .into_iter()
        .find(|isa| Some(isa.name()) == wanted.as_deref())
        .unwrap_or_default();
    let (mut seconds, mut errors) = (Vec::new(), Vec::new());
    // The first round warms up. Each has its own seed and context, so that nothing is reused.
    for seed in 0..=repeats {
        let (spec, context) = (spec.with(|fields| fields.seed = seed)?, Context::new(isa, None));
        let start = Instant::now();
        let training = dataset(training, targets)?;
        let problem = Problem::new(&training, Task::Regress)?;
        let surveyed = Instant::now();
        let reservoir = problem.pretrain(&spec, None, &context)?;
        let learning = surveyed.elapsed().as_secs_f64();
        let model = problem.fit(&reservoir, &context)?.model;
        black_box(model.outputs(&dataset(test, 0)?, &context)?);
        seconds.push(match job {
            "fit" => start.elapsed().as_secs_f64(),
            "pretrain" => learning,
            "step" => per_step(Session::new(&model, &context)?, test)?,
            _ => return Err(format!("there is no job {job:?}").into()),
        });
        errors.push(model.score(&dataset(test, targets)?, &context)?.get(Metric::Nrmse));
    }
    Ok(json!({ "seconds": seconds[1..], "errors": errors[1..] }))
}

fn per_step(mut session: Session, Chunk { inputs, .. }: &Chunk) -> Result<f64> {
    let start = Instant::now();
    for row in inputs.as_slice().ok_or("not row-major")?.chunks_exact(inputs.ncols()) {
        black_box(session.step(row)?);
    }
    Ok(start.elapsed().as_secs_f64() / inputs.nrows() as f64)
}

/// Measures vector multiply-adds per second with every operand in a register.
struct Peak;

impl pulp::WithSimd for Peak {
    type Output = Value;

    #[inline(always)]
    fn with_simd<S: Simd>(self, s: S) -> Value {
        const ROUNDS: usize = 200_000_000;
        let factor = s.splat_f32s(black_box(0.5));
        let mut sums = black_box([s.splat_f32s(1.0); 12]);
        let start = Instant::now();
        for _ in 0..ROUNDS {
            for sum in &mut sums {
                *sum = s.mul_add_e_f32s(*sum, factor, factor);
            }
        }
        let seconds = start.elapsed().as_secs_f64();
        black_box(sums);
        json!({ "vector_multiply_adds": (12 * ROUNDS) as f64 / seconds, "f32_lanes": S::F32_LANES })
    }
}
