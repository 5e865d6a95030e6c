//! Every kernel, at every vector width and in both float types, against plain `f64` equations.

use faer::linalg::solvers::Solve;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, concatenate, s};
use proptest::prelude::*;
use rand::RngExt;
use sor_reservoir::*;

fn uniform(rows: usize, columns: usize, name: &str) -> Array2<f64> {
    let mut stream = random::stream(7, name);
    Array2::from_shape_fn((rows, columns), |_| f64::from(stream.random::<f32>()))
}

fn steps(lengths: &[usize]) -> Vec<usize> {
    lengths.iter().flat_map(|&length| 0..length).collect()
}

fn esn(units: usize, inputs: usize, connectivity: f64, radius: f64, leak: f64) -> Esn {
    let mut stream = random::stream(1, "esn");
    Esn {
        w_in: topology::input_weights((units, inputs), 0.3, 0.8, 1.0, &mut stream),
        w: topology::sparse(units, connectivity, &mut stream).scaled(radius),
        leak,
        activation: Activation::Tanh,
        start: None,
    }
}

fn sor(units: usize, inputs: usize) -> Sor {
    let (v_in, v) = (uniform(units, inputs, "v_in"), uniform(units, units, "v"));
    Sor { v_in, v, alpha: 6.0 / inputs as f64, beta: 1.0 / units as f64, leak: 0.6 }
}

/// Equations 1 and 2.
fn esn_step(esn: &Esn, u: ArrayView1<f64>, x: ArrayView1<f64>) -> Array1<f64> {
    let mut sum = &esn.w_in.column(0) + esn.w_in.slice(s![.., 1..]).dot(&u);
    esn.w.triplets().for_each(|(i, j, w)| sum[i] += w * x[j]);
    let update = if esn.activation == Activation::Tanh { sum.mapv(f64::tanh) } else { sum };
    (1.0 - esn.leak) * &x + esn.leak * update
}

/// Equations 3 and 2.
fn sor_step(sor: &Sor, u: ArrayView1<f64>, x: ArrayView1<f64>) -> Array1<f64> {
    let distances = |v: &Array2<f64>, z| (v - &z).pow2().sum_axis(Axis(1));
    let update = (-sor.alpha * distances(&sor.v_in, u) - sor.beta * distances(&sor.v, x)).exp();
    (1.0 - sor.leak) * &x + sor.leak * update
}

fn monomials(taps: &[f64], degree: usize) -> Vec<f64> {
    if degree == 0 {
        return vec![1.0];
    }
    let from = |i: usize| monomials(&taps[i..], degree - 1).into_iter().map(move |m| m * taps[i]);
    (0..taps.len()).flat_map(from).collect()
}

/// What `pool` gives after the `rows` of a sequence so far.
fn pooled(pool: &Pool, rows: ArrayView2<f64>) -> Array1<f64> {
    let of = |span: f64, channel: usize| {
        let (x, [mut mean, mut moved, mut above, mut peak, mut square]) =
            (rows.column(channel), [0.0f64; 5]);
        for n in 0..x.len() {
            let fade = |old: f64, new: f64| old + (new - old) / span.min(n as f64 + 1.0);
            (mean, square, peak) =
                (fade(mean, x[n]), fade(square, x[n] * x[n]), fade(peak, x[n]).max(x[n]));
            (moved, above) = (
                fade(moved, (x[n] - x[n.saturating_sub(1)]).abs()),
                fade(above, f64::from(x[n] > pool.thresholds[channel])),
            );
        }
        [mean, moved, above, peak, (x[x.len() - 1] - mean) / (square - mean * mean + 0.003).sqrt()]
    };
    let whole = (pool.statistics == Statistics::Trend).then_some(f64::INFINITY);
    let all = pool
        .spans
        .iter()
        .copied()
        .chain(whole)
        .flat_map(|span| (0..pool.inputs).map(move |channel| (span, channel)));
    let each = all.flat_map(|(span, channel)| match (pool.statistics, of(span, channel)) {
        (Statistics::All, own) => own[..4].to_vec(),
        (Statistics::Scaled, own) => vec![own[4]],
        (Statistics::Trend, own) if span > pool.spans[0] => {
            vec![of(pool.spans[0], channel)[0] - own[0]]
        }
        (_, own) => vec![own[0]],
    });
    each.chain(whole.map(|_| rows.nrows() as f64 - 1.0)).collect()
}

fn reference_part(part: &Part, source: &Array2<f64>, steps: &[usize]) -> Array2<f64> {
    let d = part.dilation;
    let differences = Array2::from_shape_fn(source.dim(), |(n, c)| {
        if steps[n] < d { 0.0 } else { source[[n, c]] - source[[n - d, c]] }
    });
    let mut u = match part.filter.view {
        View::Value => source.clone(),
        View::Difference => differences,
        View::Mean => Array2::from_shape_fn(source.dim(), |(n, c)| {
            source.slice(s![n - steps[n].min(d - 1)..=n, c]).mean().unwrap()
        }),
        View::Both => concatenate![Axis(1), *source, differences],
    };
    if let Some(p) = &part.filter.squash {
        for ((_, c), v) in u.indexed_iter_mut() {
            *v = (((*v - p[[c, 0]]) / p[[c, 1]]).asinh() - p[[c, 2]]) / p[[c, 3]];
        }
    }
    let mut x = Array2::zeros((steps.len(), part.body.width()));
    for (n, &step) in steps.iter().enumerate() {
        let before = match &part.body {
            _ if step >= d => x.row(n - d).to_owned(),
            Body::Esn(Esn { start: Some(start), .. }) => start.clone().into(),
            _ => Array1::zeros(x.ncols()),
        };
        let next = match &part.body {
            Body::Esn(esn) => esn_step(esn, u.row(n), before.view()),
            Body::Sor(sor) => sor_step(sor, u.row(n), before.view()),
            Body::Pool(pool) => pooled(pool, u.slice(s![n - step..=n, ..])),
            Body::Delay(delay) => {
                let tap = |k: usize| match (k / delay.inputs * d, k % delay.inputs) {
                    (lag, _) if lag > step => 0.0,
                    (lag, c) => u[[n - lag, c]],
                };
                let taps: Vec<f64> = (0..delay.lags * delay.inputs).map(tap).collect();
                (1..=delay.degree).flat_map(|degree| monomials(&taps, degree)).collect()
            }
        };
        x.row_mut(n).assign(&next);
    }
    x
}

fn reference(stack: &Stack, u: &Array2<f64>, steps: &[usize]) -> Array2<f64> {
    let mut outputs = vec![u.clone()];
    for layer in &stack.layers {
        let run = |part| reference_part(part, &outputs[layer.source], steps);
        let parts: Vec<_> = layer.parts.iter().map(run).collect();
        let views: Vec<_> = parts.iter().map(|x| x.view()).collect();
        outputs.push(concatenate(Axis(1), &views).unwrap());
    }
    outputs.pop().unwrap()
}

/// The top layer's outputs from a runner, in windows of `window` rows.
fn run<T: Real>(
    network: &Network<T>,
    top: usize,
    u: &Array2<f64>,
    steps: &[usize],
    window: usize,
) -> Array2<f64> {
    let mut runner = Runner::new(network, vec![network.parts(top).to_vec()]);
    let mut blocks = Vec::new();
    for (u, steps) in u.mapv(T::of).axis_chunks_iter(Axis(0), window).zip(steps.chunks(window)) {
        runner.run(
            u,
            (steps, &[]),
            &mut [|wave: &[Block<T>]| blocks.extend(wave.iter().map(Block::to_array))],
        );
    }
    concatenate(Axis(0), &blocks.iter().map(|x| x.view()).collect::<Vec<_>>())
        .unwrap()
        .mapv(T::wide)
}

fn stepped<T: Real>(
    network: &Network<T>,
    top: usize,
    u: &Array2<f64>,
    steps: &[usize],
) -> Array2<f64> {
    let mut state = network.state();
    let mut values = Vec::new();
    for (u, &step) in u.rows().into_iter().zip(steps) {
        if step == 0 {
            state.restart();
        }
        network.step(&mut state, &u.mapv(T::of).to_vec());
        values.extend(
            network.parts(top).iter().flat_map(|&part| state.output(part)).map(|x| x.wide()),
        );
    }
    Array2::from_shape_vec((steps.len(), values.len() / steps.len()), values).unwrap()
}

#[track_caller]
fn assert_close(found: &Array2<f64>, expected: &Array2<f64>, tolerance: f64, what: &str) {
    assert_eq!(found.dim(), expected.dim(), "{what}");
    let worst = (found - expected).abs().into_iter().max_by(f64::total_cmp).unwrap();
    assert!(worst < tolerance, "{what}: off by {worst}");
}

fn check(stack: &Stack, lengths: &[usize], window: usize) {
    let steps = steps(lengths);
    let u = uniform(steps.len(), stack.inputs, "u");
    let (expected, top) = (reference(stack, &u, &steps), stack.layers.len());
    // A scaled pool divides by a deviation, which is small at the start.
    let is_scaled = matches!(&stack.layers[0].parts[0].body, Body::Pool(pool) if pool.statistics == Statistics::Scaled);
    let rounding = if is_scaled { 2e-4 } else { 2e-5 };
    for isa in Isa::available() {
        let (single, double) = (Network::<f32>::new(stack, isa), Network::<f64>::new(stack, isa));
        assert_close(&run(&single, top, &u, &steps, window), &expected, rounding, isa.name());
        assert_close(&run(&double, top, &u, &steps, window), &expected, 1e-12, isa.name());
        assert_close(&stepped(&single, top, &u, &steps), &expected, rounding, isa.name());
        assert_close(&stepped(&double, top, &u, &steps), &expected, 1e-12, isa.name());
    }
}

fn alone(inputs: usize, body: Body) -> Stack {
    Stack { inputs, layers: vec![Layer::single(0, body)] }
}

#[test]
fn esns_follow_equations_1_and_2() {
    for (units, connectivity) in [(1, 1.0), (7, 1.0), (50, 0.2), (50, 0.9), (133, 0.02)] {
        check(&alone(3, Body::Esn(esn(units, 3, connectivity, 0.8, 0.4))), &[5003], 9999);
    }
    check(&alone(2, Body::Esn(esn(901, 2, 0.05, 0.8, 1.0))), &[300], 999);
}

/// More columns than one panel's offsets can name, and inputs that few units see.
#[test]
fn esns_with_very_many_sparse_inputs_follow_them_too() {
    let w_in = topology::input_weights((6, 17_000), 0.3, 0.2, 0.001, &mut random::stream(1, "in"));
    check(&alone(17_000, Body::Esn(Esn { w_in, ..esn(6, 1, 0.4, 0.8, 0.5) })), &[20], 99);
}

#[test]
fn sors_follow_equations_3_and_2() {
    for units in [1, 13, 50, 67] {
        check(&alone(3, Body::Sor(sor(units, 3))), &[5003], 9999);
    }
}

#[test]
fn pools_follow_their_equations_across_segments_and_windows() {
    for statistics in [Statistics::All, Statistics::Mean, Statistics::Scaled, Statistics::Trend] {
        let pool =
            Pool { inputs: 2, spans: vec![9.0, 700.0], statistics, thresholds: vec![0.25, 0.5] };
        check(&alone(2, Body::Pool(pool)), &[1500, 3, 700], 900);
    }
}

/// A lossless ring never forgets, and the slow one needs more than a segment to.
#[test]
fn reservoirs_that_forget_slowly_or_never_are_still_exact() {
    let mut ring =
        Esn { w: topology::ring(9), activation: Activation::Identity, ..esn(9, 1, 1.0, 1.0, 1.0) };
    ring.w_in *= 1e-4;
    check(&alone(1, Body::Esn(ring)), &[6000, 10, 3000], 4000);
    check(&alone(2, Body::Esn(esn(20, 2, 0.3, 0.9, 0.05))), &[9000], 9999);
}

fn mixed_stack() -> Stack {
    let part = |view: View, dilation, squash: bool| {
        let squash = squash.then(|| uniform(view.width(2), 4, "squash") + 0.3);
        let body = Body::Esn(Esn {
            start: (dilation == 3).then(|| vec![0.5, -0.5, 0.25, 0.0, 1.0]),
            ..esn(5, view.width(2), 1.0, 0.6, 0.7)
        });
        Part { filter: Filter { view, squash }, dilation, body }
    };
    let bank = vec![
        part(View::Value, 1, true),
        part(View::Mean, 5, false),
        part(View::Difference, 3, false),
        part(View::Both, 4, true),
    ];
    let mut delay = Layer::single(2, Body::Delay(Delay { inputs: 3, lags: 3, degree: 3 }));
    delay.parts[0].dilation = 2;
    let layers =
        vec![Layer { source: 0, parts: bank }, Layer::single(1, Body::Sor(sor(3, 20))), delay];
    Stack { inputs: 2, layers }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn stacks_of_every_kind_restart_with_each_sequence_in_any_window(
        lengths in prop::collection::vec(prop_oneof![1usize..9, 1usize..200, 500usize..3000], 1..8),
        window in 3usize..5000,
    ) {
        check(&mixed_stack(), &lengths, window);
    }

    #[test]
    fn sparse_matrices_have_radius_one(units in 1usize..400, connectivity in 0.0f64..0.1, seed: u64) {
        let w = topology::sparse(units, connectivity, &mut random::stream(seed, "w"));
        prop_assert!((radius_by_squaring(w.to_dense()) - 1.0).abs() < 1e-7);
    }
}

/// Gelfand's formula, which needs no eigenvalues.
fn radius_by_squaring(mut w: Array2<f64>) -> f64 {
    let mut log_radius = 0.0;
    for k in 0..36 {
        let norm = w.pow2().sum().sqrt();
        log_radius += norm.ln() / f64::from(k).exp2();
        w /= norm;
        w = w.dot(&w);
    }
    log_radius.exp()
}

#[test]
fn rings_and_orthogonal_matrices_are_orthogonal() {
    for w in [topology::ring(12), topology::orthogonal(12, &mut random::stream(1, "w"))] {
        let w = w.to_dense();
        assert_close(&w.dot(&w.t()), &Array2::eye(12), 1e-12, "W Wᵀ");
    }
}

#[test]
fn results_do_not_depend_on_the_thread_count() {
    let steps = steps(&[70_000]);
    let u = uniform(steps.len(), 2, "u");
    for leak in [0.5, 0.02, 0.001] {
        let stack = alone(2, Body::Esn(esn(11, 2, 0.3, 0.9, leak)));
        let network = Network::<f32>::new(&stack, Isa::detect());
        let on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| run(&network, 1, &u, &steps, 60_000))
        };
        assert!(on(1) == on(3), "leak {leak}");
    }
}

/// The copies of a large bank run at the same time, each with a visitor of its own.
#[test]
fn each_copy_of_a_bank_shows_its_own_states_in_order() {
    let part = |copy: usize| {
        let view = [View::Value, View::Difference, View::Both][copy % 3];
        let body = Body::Esn(esn(4 + copy % 5, view.width(2), 1.0, 0.6, 0.7));
        Part { filter: Filter { view, squash: None }, dilation: 1 << (copy % 4), body }
    };
    let bank = Layer { source: 0, parts: (0..20).map(part).collect() };
    let stack = Stack { inputs: 2, layers: vec![bank] };
    let network = Network::<f64>::new(&stack, Isa::detect());
    for lengths in [(0..150).map(|k| 1 + k * k % 301).collect(), vec![30_000, 7]] {
        let steps = steps(&lengths);
        let u = uniform(steps.len(), 2, "u");
        let mut shown = vec![Vec::new(); 20];
        let visitors = shown
            .iter_mut()
            .map(|own| |blocks: &[Block<f64>]| own.extend(blocks.iter().flat_map(Block::to_array)));
        let groups = network.parts(1).iter().map(|&part| vec![part]).collect();
        Runner::new(&network, groups).run(
            u.view(),
            (&steps, &[]),
            &mut visitors.collect::<Vec<_>>(),
        );
        for (part, states) in stack.layers[0].parts.iter().zip(shown) {
            let found = Array2::from_shape_vec((steps.len(), part.body.width()), states).unwrap();
            assert_close(&found, &reference_part(part, &u, &steps), 1e-12, "a copy");
        }
    }
}

/// Equations 4 to 6.
fn reference_learning(
    mut sor: Sor,
    neighborhood: Neighborhood,
    u: &Array2<f64>,
    steps: &[usize],
) -> Sor {
    let units = sor.v.nrows();
    let mut x = Array1::zeros(units);
    for (n, &step) in steps.iter().enumerate() {
        if step == 0 {
            x.fill(0.0);
        }
        x = sor_step(&sor, u.row(n), x.view());
        let progress = n as f64 / (steps.len() - 1) as f64;
        let (rate, width) = (0.1 * 0.1f64.powf(progress), 3.0 * 0.1f64.powf(progress));
        let mut order: Vec<usize> = (0..units).collect();
        order.sort_by(|&a, &b| x[b].total_cmp(&x[a]));
        for (rank, &i) in order.iter().enumerate() {
            let h = match neighborhood {
                Neighborhood::NeuralGas => (-(rank as f64) / width).exp(),
                Neighborhood::Som { columns: c } => {
                    let d = (i / c).abs_diff(order[0] / c) + (i % c).abs_diff(order[0] % c);
                    (-(d as f64 / width).powi(2)).exp()
                }
            };
            sor.v_in.row_mut(i).zip_mut_with(&u.row(n), |v, u| *v += rate * h * (u - *v));
            sor.v.row_mut(i).zip_mut_with(&x, |v, x| *v += rate * h * (x - *v));
        }
    }
    sor
}

fn learned<T: Real>(
    sor: &Sor,
    neighborhood: Neighborhood,
    u: &Array2<f64>,
    steps: &[usize],
    isa: Isa,
) -> Sor {
    let schedules =
        (Schedule::geometric(0.1, 0.01, steps.len()), Schedule::geometric(3.0, 0.3, steps.len()));
    let mut learner = Learner::<T>::new(sor.clone(), 1, neighborhood, schedules, isa);
    learner.learn(u.mapv(T::of).as_slice().unwrap(), steps);
    learner.finish()
}

#[test]
fn som_and_neural_gas_follow_equations_4_to_6() {
    let steps = steps(&[70, 50]);
    let u = uniform(steps.len(), 3, "u");
    let tied = Sor { v_in: Array2::ones((70, 3)), v: Array2::zeros((70, 70)), ..sor(70, 3) };
    for (start, steps) in
        [(sor(7, 3), &steps[..]), (sor(50, 3), &steps), (sor(71, 3), &steps), (tied, &steps[..2])]
    {
        for neighborhood in [Neighborhood::Som { columns: 4 }, Neighborhood::NeuralGas] {
            let expected = reference_learning(start.clone(), neighborhood, &u, steps);
            for isa in Isa::available() {
                let single = learned::<f32>(&start, neighborhood, &u, steps, isa);
                let double = learned::<f64>(&start, neighborhood, &u, steps, isa);
                for (found, tolerance) in [(single, 1e-5), (double, 1e-12)] {
                    assert_close(&found.v_in, &expected.v_in, tolerance, isa.name());
                    assert_close(&found.v, &expected.v, tolerance, isa.name());
                }
            }
        }
    }
}

#[test]
fn intrinsic_plasticity_follows_its_rule() {
    let (start, steps) = (esn(19, 2, 0.3, 0.9, 0.7), steps(&[400]));
    let u = uniform(steps.len(), 2, "u");
    let (mut a, mut b, mut x) =
        (Array1::<f64>::ones(19), Array1::<f64>::zeros(19), Array1::zeros(19));
    for u in u.rows() {
        let z = &start.w_in.column(0)
            + start.w_in.slice(s![.., 1..]).dot(&u)
            + start.w.to_dense().dot(&x);
        let y = (&a * &z + &b).mapv(f64::tanh);
        let shift = y.mapv(|y| -1e-3 * y / 0.04 * (0.08 + 1.0 - y * y));
        a = &a + 1e-3 / &a + &shift * &z;
        b += &shift;
        x = 0.3 * x + 0.7 * y;
    }
    let mut w_in = &start.w_in * &a.clone().insert_axis(Axis(1));
    w_in.column_mut(0).zip_mut_with(&b, |w, b| *w += b);
    for isa in Isa::available() {
        let mut learner = Plasticity::<f32>::new(
            start.clone(),
            1,
            0.2,
            Schedule::geometric(1e-3, 1e-3, 400),
            isa,
        );
        learner.learn(u.mapv(f32::of).as_slice().unwrap(), &steps);
        let found = learner.finish();
        assert_close(&found.w_in, &w_in, 1e-5, isa.name());
        assert_close(
            &found.w.to_dense(),
            &(start.w.to_dense() * a.clone().insert_axis(Axis(1))),
            1e-5,
            isa.name(),
        );
    }
}

#[test]
fn blocks_give_the_products_and_linear_maps_of_the_wanted_rows() {
    let (stack, steps) = (alone(2, Body::Esn(esn(103, 2, 0.1, 0.5, 1.0))), steps(&[2500]));
    let u = uniform(steps.len(), 2, "u");
    // Some times have every lane, and some do not.
    let wanted = |row: usize| row % 37 != 3 && !(700..760).contains(&row);
    let (rows, weights): (Vec<_>, _) =
        ((0..2500).filter(|&row| wanted(row)).collect(), uniform(104, 7, "weights"));
    let x = reference(&stack, &u, &steps).select(Axis(0), &rows);
    let y = x.dot(&weights.slice(s![..103, ..])) + weights.row(103);

    fn found<T: Real>(
        network: Network<T>,
        (u, steps): (&Array2<f64>, &[usize]),
        weights: &Array2<f64>,
        wanted: impl Fn(usize) -> bool + Copy + Send,
    ) -> [Array2<f64>; 2] {
        let (mut sums, mut mapped) = (Products::new(103, 0), Array2::zeros((2500, 7)));
        let weights = faer::Mat::from_fn(104, 7, |j, k| weights[[j, k]]);
        let (own_sums, own_mapped) = (&mut sums, &mut mapped);
        let visit = move |blocks: &[Block<T>]| {
            for block in blocks {
                own_sums.add_block(block, None, wanted, |_, _, _| ());
                block.map(weights.as_ref(), wanted, own_mapped.slice_mut(s![block.rows(), ..]));
            }
        };
        Runner::new(&network, vec![network.parts(1).to_vec()]).run(
            u.mapv(T::of).view(),
            (steps, &[]),
            &mut [visit],
        );
        [Array2::from_shape_fn((103, 103), |(i, j)| sums.sums[[i.max(j), i.min(j)]]), mapped]
    }
    for isa in Isa::available() {
        let single = found(Network::<f32>::new(&stack, isa), (&u, &steps), &weights, wanted);
        let double = found(Network::<f64>::new(&stack, isa), (&u, &steps), &weights, wanted);
        for ([sums, mapped], tolerance) in [(single, 1e-3), (double, 1e-10)] {
            assert_close(&sums, &x.t().dot(&x), 10.0 * tolerance, isa.name());
            assert_close(&mapped.select(Axis(0), &rows), &y, tolerance, isa.name());
        }
    }
}

#[test]
fn states_that_step_side_by_side_each_follow_their_own_series() {
    let mut stack = alone(2, Body::Esn(esn(300, 2, 0.01, 0.5, 1.0)));
    stack.layers[0].parts[0].dilation = 2;
    let (count, u) = (21, uniform(21 * 6, 2, "u"));
    let expected = reference(&stack, &u, &steps(&[6; 21]));
    for isa in Isa::available() {
        let network = Network::<f64>::new(&stack, isa);
        let mut states = vec![network.state(); count];
        for step in 0..6 {
            let rows = Vec::from_iter(u.slice(s![step..;6, ..]).iter().copied());
            network.step_each(&mut Vec::from_iter(&mut states), &rows);
            let found = Array2::from_shape_fn((count, 300), |(series, unit)| {
                states[series].output(network.parts(1)[0])[unit]
            });
            assert_close(&found, &expected.slice(s![step..;6, ..]).to_owned(), 1e-12, isa.name());
        }
    }
}

#[test]
fn wide_products_are_summed_in_strips_and_merged() {
    let (rows, features) = (400, Products::WIDE + 7);
    let mut all = uniform(rows, features + 3, "rows");
    all.column_mut(features).fill(1.0);
    let (matrix, expected) =
        (faer::Mat::from_fn(rows, features + 3, |i, j| all[[i, j]]), all.t().dot(&all));
    for isa in Isa::available() {
        let [mut sums, rest] = [0..390, 390..rows].map(|own| {
            let mut sums = Products::new(features, 2);
            let (x, y) = (matrix.subcols(0, features), matrix.subcols(features + 1, 2));
            sums.add_rows(x, y, &Vec::from_iter(own), isa);
            sums
        });
        sums.merge(&rest);
        for (at, sum) in sums.sums.indexed_iter().filter(|((i, j), _)| j <= i) {
            assert!((sum - expected[at]).abs() < 1e-10, "{} at {at:?}", isa.name());
        }
    }
}

#[test]
fn pooling_gives_each_sequences_statistics() {
    let lengths = [1, 40, 9000, 17, 300];
    let (stack, steps) = (alone(1, Body::Esn(esn(3, 1, 1.0, 0.5, 1.0))), steps(&lengths));
    let u = uniform(steps.len(), 1, "u");
    let levels = [-0.4, -0.1, 0.1, 0.4];
    let x = reference(&stack, &u, &steps);
    let mut expected = Vec::new();
    let mut start = 0;
    for length in lengths {
        for x in x.slice(s![start..start + length, ..]).columns() {
            let x = x.to_vec();
            expected.extend(
                levels.map(|level| x.iter().filter(|&&x| x > level).count() as f64 / length as f64),
            );
            expected.extend([
                x.iter().copied().fold(-1.0, f64::max),
                x.iter().copied().fold(1.0, f64::min),
            ]);
            expected.push(
                x.windows(2).map(|pair| (pair[1] - pair[0]).abs()).sum::<f64>() / length as f64,
            );
        }
        start += length;
    }
    let shaped = |values| Array2::from_shape_vec((lengths.len(), 3 * POOLED), values).unwrap();
    for isa in Isa::available() {
        let network = Network::<f64>::new(&stack, isa);
        let mut sequences: Vec<Piece> = Vec::new();
        Runner::new(&network, vec![network.parts(1).to_vec()]).run(
            u.view(),
            (&steps, &[]),
            &mut [|blocks: &[Block<f64>]| {
                for piece in blocks.iter().flat_map(|block| block.pool(&[levels; 3])) {
                    match sequences.last_mut().filter(|_| steps[piece.first_row] > 0) {
                        Some(sequence) => sequence.merge(&piece),
                        None => sequences.push(piece),
                    }
                }
            }],
        );
        let mut found = vec![0.0; expected.len()];
        sequences
            .iter()
            .zip(found.chunks_mut(3 * POOLED))
            .for_each(|(sequence, row)| sequence.write_features(row));
        let found = found.into_iter().map(f64::from).collect();
        assert_close(&shaped(found), &shaped(expected.clone()), 1e-5, isa.name());
    }
}

/// The sums of a reservoir's states, its input, a 1 and a target: exact, from products in `f32`, and
/// the least ridge that those are said to be fit for.
fn exact_and_rounded(u: &Array2<f64>, isa: Isa) -> ([Array2<f64>; 2], f64) {
    let network = Network::<f32>::new(&alone(2, Body::Esn(esn(121, 2, 0.1, 0.3, 1.0))), isa);
    let (mut sums, mut pivots) = ([(); 2].map(|()| Products::new(123, 1)), None);
    let wanted = |row: usize| row > 50 && row % 97 != 3;
    let fill = |_: usize, rows: &[usize], all: &mut [f64]| {
        all.iter_mut().zip(rows).for_each(|(target, &row)| *target = u[[row - 2, 0]])
    };
    let visit = |blocks: &[Block<f32>]| {
        for block in blocks {
            let pivots = pivots.get_or_insert_with(|| Pivots::new(block, 2, wanted).unwrap());
            sums[0].add_block(block, None, wanted, fill);
            sums[1].add_block(block, Some(pivots), wanted, fill);
        }
    };
    let nodes = [network.parts(1), network.parts(0)].concat();
    let steps = steps(&[u.nrows()]);
    Runner::new(&network, vec![nodes]).run(
        u.mapv(|u| u as f32).view(),
        (&steps, &[]),
        &mut [visit],
    );
    let least = pivots.as_ref().unwrap().least_ridge(&[&sums[1]]);
    pivots.unwrap().restore(&mut sums[1]);
    (sums.map(|own| own.sums), least)
}

#[test]
fn products_in_f32_give_the_exact_fit_from_their_least_ridge_on() {
    let lively = uniform(6000, 2, "u");
    // Where rows repeat, so does their rounding.
    let mut resting = lively.clone();
    resting.slice_mut(s![1000.., ..]).fill(0.7);
    for (isa, u) in Isa::available().into_iter().flat_map(|isa| [(isa, &lively), (isa, &resting)]) {
        let ([exact, rounded], least) = exact_and_rounded(u, isa);
        let system = |sums: &Array2<f64>| {
            faer::Mat::from_fn(124, 124, |i, j| {
                sums[[i.max(j), i.min(j)]] + f64::from(i == j) * least
            })
        };
        let solve = |sums: &Array2<f64>| {
            system(sums).partial_piv_lu().solve(faer::Col::from_fn(124, |j| sums[[124, j]]))
        };
        let (weights, gap) = (solve(&exact), solve(&exact) - solve(&rounded));
        let [size, off] = [weights, gap].map(|own| own.transpose() * system(&exact) * &own);
        assert!(off < 1e-6 * size, "{}: outputs differ by {off} of {size}", isa.name());
        assert!(least > 0.0 && least < 1e-7 * exact[[1, 1]], "{}: {least}", isa.name());
    }
}
