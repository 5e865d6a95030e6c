//! Files that earlier versions wrote, that later ones might, and that other programs do.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::DataType;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use sor_table::{Kind, NamedArray, decode_arrays, encode_arrays};

use crate::sandbox::Sandbox;

#[test]
fn files_of_each_format_version_open_and_predict_as_they_did() {
    ["v1", "v2"].into_iter().for_each(check_fixtures);
}

#[test]
fn a_stream_goes_on_from_a_stored_state() {
    let sandbox = Sandbox::new();
    sandbox.run("cp $ROOT/tests/fixtures/v2/* .; sor import patterns.parquet -o - | sor predict paused.model.parquet - -o now.parquet");
    let [now, then] =
        ["now.parquet", "paused.predictions.parquet"].map(|name| sandbox.numbers(name, "pred_u0"));
    assert!(
        now.len() == then.len()
            && now.iter().zip(then).all(|(now, then)| (now - then).abs() < 1e-4)
    );
}

fn check_fixtures(version: &str) {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("cp $ROOT/tests/fixtures/{version}/*.parquet .; for file in *.parquet; do sor inspect $file; done; sor report *.parquet -o report.html"));
    for (task, data, column) in [
        ("regress", "patterns", "pred_y1"),
        ("detect", "patterns", "score_y1"),
        ("forecast", "patterns", "upper_u2"),
        ("classify", "clips", "score_p1"),
    ] {
        sandbox.run(&format!("sor predict {task}.model.parquet {data}.parquet -o now.parquet"));
        let (now, then) = (
            sandbox.numbers("now.parquet", column),
            sandbox.numbers(&format!("{task}.predictions.parquet"), column),
        );
        assert!(
            now.len() == then.len()
                && now.iter().zip(then).all(|(now, then)| (now - then).abs() < 1e-6),
            "{version}: {task}"
        );
    }
    sandbox.run("sor train patterns.parquet --from reservoir.parquet -o new.parquet; sor merge trials.parquet -o merged.parquet");
}

#[test]
fn a_newer_format_is_refused() {
    let sandbox = Sandbox::with_model();
    let mut bytes = sandbox.read("model.parquet");
    let key = bytes.windows(18).position(|window| window == b"sor.format_version").unwrap();
    bytes[key + 20] = b'3';
    sandbox.write("future.parquet", bytes);
    sandbox.refuses(
        "sor predict future.parquet test.parquet",
        1,
        &["future.parquet", "format version 3"],
    );
}

#[test]
fn arrays_that_disagree_with_the_spec_are_refused() {
    let sandbox = Sandbox::with_model();
    let (provenance, arrays) =
        decode_arrays("model".as_ref(), sandbox.read("model.parquet"), &[Kind::Model]).unwrap();
    type Change = fn(&mut NamedArray);
    let changes: [(Change, &str); 4] = [
        (|w| w.shape = vec![10, 40], "`w` of layer 1 has the shape [10, 40]"),
        (|w| w.shape = vec![1 << 20, 1 << 20], "GB of memory"),
        (|w| w.name = "v".into(), "no array `w`"),
        (|w| w.values[3] = f64::NAN, "not finite"),
    ];
    for (change, cause) in changes {
        let mut arrays = arrays.clone();
        change(arrays.iter_mut().find(|array| array.name == "w").unwrap());
        sandbox.write("odd.parquet", encode_arrays(&provenance, &arrays).unwrap());
        sandbox.refuses("sor predict odd.parquet test.parquet", 1, &["odd.parquet", cause]);
    }
}

#[test]
fn parquet_of_any_codec_and_numeric_type_reads_alike() {
    let sandbox = Sandbox::new();
    let cast = |values: [&str; 3], to: &DataType| {
        arrow_cast::cast(&StringArray::from(values.to_vec()), to).unwrap()
    };
    let category = DataType::Dictionary(Box::new(DataType::Int8), Box::new(DataType::Utf8));
    for (numbers, codec) in [
        (DataType::UInt8, Compression::UNCOMPRESSED),
        (DataType::Int64, Compression::GZIP(Default::default())),
        (DataType::Float16, Compression::ZSTD(Default::default())),
        (DataType::Float32, Compression::BROTLI(Default::default())),
        (DataType::Decimal128(9, 2), Compression::LZ4_RAW),
    ] {
        let x = arrow_cast::cast(&cast(["7", "", "2"], &DataType::Float64), &numbers).unwrap();
        let columns: [(_, ArrayRef); 3] = [
            ("x", x),
            ("state", cast(["a", "b", "a"], &category)),
            ("day", cast(["2024-01-01", "2024-01-02", "2024-01-03"], &DataType::Date32)),
        ];
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        let properties = WriterProperties::builder().set_compression(codec).build();
        let mut writer = ArrowWriter::try_new(
            std::fs::File::create(sandbox.path("other.parquet")).unwrap(),
            Arc::clone(&batch.schema()),
            Some(properties),
        )
        .unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
        let expected = "sequence,step,day,x,state\n0,0,2024-01-01T00:00:00,7.0,a\n0,1,2024-01-02T00:00:00,,b\n0,2,2024-01-03T00:00:00,2.0,a\n";
        assert_eq!(
            sandbox.run("sor import other.parquet --target state -o -"),
            expected,
            "{numbers}"
        );
    }
}
