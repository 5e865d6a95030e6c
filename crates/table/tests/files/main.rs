//! Files as people save them give what a clean one gives, or an error that names the cause.

mod series;
mod time;
mod values;

use std::path::Path;

use ndarray::{Array2, array};
use proptest::prelude::*;
use sor_series::{Chunk, Dataset, Findings, Reading, Result, Roles, Setting, Times};
use sor_table::*;

struct Read {
    roles: Roles,
    rows: Chunk,
    findings: Findings,
    dataset: Dataset,
}

fn open(path: &Path, selection: &Selection) -> Result<Read> {
    let dataset = Table::open(path)?.dataset(selection, Reading::AS_STORED)?;
    collect(dataset)
}

fn collect(dataset: Dataset) -> Result<Read> {
    let rows = Chunk::concat(&dataset.chunks().collect::<Result<Vec<_>>>()?);
    Ok(Read {
        roles: dataset.roles().clone(),
        rows,
        findings: dataset.findings().unwrap().clone(),
        dataset,
    })
}

fn read_as(name: &str, content: impl AsRef<[u8]>, selection: &Selection) -> Result<Read> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), content).unwrap();
    open(&folder.path().join(name), selection)
}

fn read(content: impl AsRef<[u8]>) -> Read {
    read_as("data.csv", content, &Selection::default()).unwrap()
}

#[track_caller]
fn assert_refused(name: &str, content: &str, cause: &str) {
    let message = read_as(name, content, &Selection::default()).err().expect(content).to_string();
    assert!(message.contains(name) && message.contains(cause), "{content:?} gave: {message}");
}

impl Read {
    /// The times that follow the last.
    fn future(&self, count: usize) -> Vec<String> {
        let column = self.rows.time.as_ref().unwrap();
        let (own, axis) = (Times::of(column), self.dataset.profile().axis.as_ref().unwrap());
        times(&Times::to_array(
            axis.after(*own.values.last().unwrap(), &own.zone).take(count),
            column.data_type(),
        ))
    }

    fn first_input(&self) -> String {
        self.rows.inputs.column(0).iter().map(f64::to_string).collect::<Vec<_>>().join(" ")
    }
}

fn times(times: &dyn arrow_array::Array) -> Vec<String> {
    (0..times.len()).map(|row| sor_series::Cell::of(times, row).to_string()).collect()
}

#[test]
fn every_spelling_of_one_table_reads_alike() {
    let clean = "when,heat,flow\n2024-01-13 08:00:00,20.5,-1200\n2024-01-13 20:00:00,21.25,3\n2024-01-14 08:00:00,19,0.5\n";
    let utf16: Vec<u8> =
        "\u{feff}".encode_utf16().chain(clean.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let indexed = |corner: &str| {
        format!(
            "{corner}when,heat,flow\n\"1\",2024-01-13 08:00,20.5,-1200\n\"2\",2024-01-13 20:00,21.25,3\n\"3\",2024-01-14 08:00,19,0.5"
        )
    };
    let spellings = [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', "\n\n,,\n"),
        clean.replace('\n', ",\n"),
        clean.replace(',', "\t"),
        clean.replace(',', " | "),
        clean.replace(',', ";").replace('.', ",").replace("-1200", "-1.200"),
        clean.replace("-1200", "\"−1,200\""),
        format!("\u{feff}Boiler 7,,\nExported 2024-02-01\n\n{clean}# end\n"),
        clean.replace("flow\n", "flow\n,[°C],[l/s]\n"),
        clean.replace("2024-01-13", "13.01.2024").replace("2024-01-14", "14.01.2024"),
        clean
            .replace("2024-01-13", "1/13/24")
            .replace("2024-01-14", "1/14/24")
            .replace("08:00:00", "8:00 AM")
            .replace("20:00:00", "8:00 PM"),
        clean.replace("2024-01-13", "13 Jan 2024").replace("2024-01-14", "14 JANUARY 2024"),
        indexed(""),
        indexed(","),
        indexed("Unnamed: 0,"),
    ];
    for content in spellings.map(String::into_bytes).into_iter().chain([clean.into(), utf16]) {
        let (found, shown) = (read(&content), String::from_utf8_lossy(&content));
        assert_eq!(found.roles.inputs, ["heat", "flow"], "{shown}");
        assert_eq!(
            found.rows.inputs,
            array![[20.5, -1200.0], [21.25, 3.0], [19.0, 0.5]],
            "{shown}"
        );
        assert_eq!(
            times(&found.rows.time.unwrap()),
            ["2024-01-13T08:00:00", "2024-01-13T20:00:00", "2024-01-14T08:00:00"],
            "{shown}"
        );
    }
}

#[test]
fn columns_without_a_header_are_numbered() {
    assert_eq!(read("  86 \n 141 \n  95\n").rows.inputs, array![[86.0], [141.0], [95.0]]);
    let spaced = read("1.5   7\n-2\t 3e2\n");
    assert_eq!(
        (spaced.roles.inputs, spaced.rows.inputs.into_owned()),
        (vec!["c1".into(), "c2".into()], array![[1.5, 7.0], [-2.0, 300.0]])
    );
    assert_eq!(read("1 2 2001\n4 11 2003\n2 5 1999\n").rows.inputs.dim(), (3, 3));
    assert_eq!(read("level\n3,5\n2,25\n2,75\n").rows.inputs, array![[3.5], [2.25], [2.75]]);
}

#[test]
fn counters_identifiers_and_times_are_not_inputs() {
    let rows = (0..20).map(|n| {
        format!(
            "{},{},{},{},ok,{}\n",
            n + 500,
            n % 2 + 7,
            f64::from(n) * 0.01 + f64::from(n % 3) * 1e-3,
            1_700_000_000 + n * n,
            (n * 7) % 5
        )
    });
    let found = read(format!("n,sensorId,Time (s),logged,state,T\n{}", rows.collect::<String>()));
    assert_eq!((found.roles.inputs, found.roles.time), (vec!["T".into()], Some("Time (s)".into())));
}

#[test]
fn missing_values_stay_missing_and_are_counted() {
    let selection = Selection {
        targets: vec!["Y".into()],
        sequence: vec!["run".into()],
        ..Selection::default()
    };
    let found =
        read_as("a.csv", "run,x,y\na,4,1\na,NA,\na,,3\nb,nan,4\nb,2,5\n", &selection).unwrap();
    assert_eq!(found.rows.steps(), [0, 1, 2, 0, 1]);
    assert_eq!(format!("{}", found.rows.inputs.t()), "[[4, NaN, NaN, NaN, 2]]");
    assert_eq!(
        (found.findings.missing_inputs, found.findings.missing_targets, found.findings.sequences),
        (3, 1, 2)
    );
}

#[test]
fn faults_are_named_with_their_line() {
    assert_refused(
        "a.csv",
        "x,y\r\n1,2\r\n\r\n5,oops\r\n3,4\r\n4,1",
        "line 4: column \"y\" holds \"oops\"",
    );
    assert_refused("a.csv", "x,y\n1,oops\n5,2\n3,4\n4,1\n", "line 2: column \"y\"");
    assert_refused(
        "a.csv",
        "x,y\n1,2\n7,inf\n3,4\n",
        "line 3: column \"y\" holds inf, which is infinite",
    );
    assert_refused("a.csv", "x,y\n1,2\n4,2\n3", "line 4: has 1 fields");
    assert_refused("a.csv", "x,x\n1,2\n", "two columns named \"x\"");
    assert_refused("a.csv", "x,y\n", "no rows");
    assert_refused("a.csv", "x\ty\n1,200\t2\n3,400\t1\n", "decimal comma or a thousands separator");
    assert_refused("a.csv", "day,x\n01/02/2024,5\n01/03/2024,2\n01/04/2024,3\n", "day");
    assert_refused("a.parquet", "PAR1 and no more", "truncated");
    assert_refused(
        "a.ts",
        "@classLabel true a b\n@data\n1,2:a\n1,x:b\n",
        "line 4: column \"c1\" holds \"x\"",
    );
    assert_refused("a.ts", "@classLabel true a b\r@data\r\r1,2:a\r1,x:b\r", "line 5: column");
    assert_refused(
        "a.ts",
        "@classLabel true a b\n@data\n1,2:3,4:a\n1,2:3,4\n",
        "line 4: has the label",
    );
}

/// Many stretches and batches, with line ends within quotes and a long run of comments.
#[test]
fn long_files_keep_their_rows_and_lines() {
    let row = |n: usize| format!("{},\"say \"\"a,\"\"\n{}\",5\" pipe\n", n * n % 1009, n % 3);
    let (first, second) = ((0..40_000).map(row), (40_000..90_000).map(row));
    let comments = "# nothing was measured\n".repeat(100_000);
    let text = format!(
        "x,note,size\n{}{comments}{}",
        first.collect::<String>(),
        second.collect::<String>()
    );
    for ending in ["\n", "\r\n", "\r"] {
        let text = text.replace('\n', ending);
        let found = read(&text).rows.inputs;
        assert!(found.iter().copied().eq((0..90_000u64).map(|n| (n * n % 1009) as f64)));
        let error =
            read_as("a.csv", text + &format!("oops,a,b{ending}1,a,b"), &Selection::default())
                .err()
                .unwrap();
        assert!(error.to_string().contains("line 280002: column \"x\""), "{error}");
    }
}

#[test]
fn ts_files_have_sequences_of_any_length() {
    let found = read_as(
        "a.TS",
        "# note\n@CLASSLABEL true up down\n@Data\n1,2,3:4,?,6:up\n\n7,NaN:8,NaN:down\n",
        &Selection::default(),
    )
    .unwrap();
    assert_eq!(format!("{}", found.rows.inputs.t()), "[[1, 2, 3, 7],\n [4, NaN, 6, 8]]");
    assert_eq!(
        (found.rows.steps(), found.rows.label(2), found.rows.label(3)),
        (&[0, 1, 2, 0][..], Some("up"), Some("down"))
    );
}

#[test]
fn time_continues_by_its_usual_step() {
    for (past, future) in [
        (["2023-11", "2023-12", "2024-01"], ["2024-02-01T00:00:00", "2024-03-01T00:00:00"]),
        (
            ["2023-11-30", "2023-12-31", "2024-01-31"],
            ["2024-02-29T00:00:00", "2024-03-31T00:00:00"],
        ),
        (
            ["2024-01-01 22:30", "2024-01-01 23:00", "2024-01-01 23:30"],
            ["2024-01-02T00:00:00", "2024-01-02T00:30:00"],
        ),
        (["0.5", "1", "1.5"], ["2", "2.5"]),
        (["20240128", "20240129", "20240130"], ["2024-01-31T00:00:00", "2024-02-01T00:00:00"]),
    ] {
        let rows = read(format!("time,x\n{},4\n{},2\n{},3\n", past[0], past[1], past[2]));
        assert_eq!(rows.future(2), future);
    }
}

#[test]
fn calendars_are_read_as_people_keep_them() {
    let rows = (0..60)
        .map(|n| format!("{}.01.2024;{:02}:00;{};{}\n", 13 + n / 24, n % 24, n % 24, n * n % 7));
    let hourly = read(format!("Date;Time;hour;x\n{}", rows.collect::<String>()));
    assert_eq!(hourly.roles.inputs, ["hour", "x"]);
    assert_eq!(hourly.future(1), ["2024-01-15T12:00:00"]);

    let weekdays = read(format!(
        "day,x\n{}",
        [5, 8, 9, 10, 11, 12].map(|day| format!("2024-01-{day:02},{}\n", day % 3)).concat()
    ));
    assert_eq!(weekdays.future(1), ["2024-01-15T00:00:00"]);
}

#[test]
fn a_late_blank_leaves_numbers_that_spell_dates_as_dates() {
    let day = |n: usize| format!("{}{:02}{:02}", 1960 + n / 336, 1 + n / 28 % 12, 1 + n % 28);
    let rows = (0..12_000)
        .map(|n| format!("{},{}\n", if n == 10_000 { "".into() } else { day(n) }, n % 7));
    let found = read(format!("date,x\n{}", rows.collect::<String>())).rows.time.unwrap();
    assert_eq!(times(&found)[1], "1960-01-02T00:00:00");
}

#[test]
fn a_folder_of_parts_reads_in_numeric_order() {
    let folder = tempfile::tempdir().unwrap();
    for part in [10, 2, 1] {
        std::fs::create_dir(folder.path().join(format!("store={part}"))).unwrap();
        let output =
            Output::create(&folder.path().join(format!("store={part}/0.parquet"))).unwrap();
        let mut writer = DatasetWriter::new(output, Roles::numbered(1, 0), None, Vec::new());
        writer.write(&Chunk::new(0, 0, array![[f64::from(part)]], Array2::zeros((1, 0)))).unwrap();
        writer.finish().unwrap();
    }
    std::fs::write(folder.path().join("_SUCCESS"), "").unwrap();
    let found =
        open(folder.path(), &Selection { sequence: vec!["store".into()], ..Selection::default() })
            .unwrap();
    assert_eq!(
        (found.rows.inputs.into_owned(), found.findings.sequences),
        (array![[1.0], [2.0], [10.0]], 3)
    );
}

fn pieces(of: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(of), 0..60).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// Whatever is read has a step for each row, and whatever is refused is refused by name.
    #[test]
    fn no_text_makes_a_reader_panic(
        name in prop::sample::select(&["f.csv", "f.ts"][..]),
        start in prop::sample::select(&["", "a,b\n", "time;x\n", "@data\n", "@classLabel false\n@data\n", "sequence b\n"][..]),
        text in pieces(&[
            "\n", "\n", "\n", "\r", ",", ",", ";", "\t", " ", "\"", ":", "#", "1", "2", "0", "-", ".", "e", "é", "−", "/", "T", "+",
            "2024", "13", "99999999999", "jan", "pm", "?", "NA", "inf", "a", "\u{feff}", "01/02/2024", "2024-01-02 03:04",
        ]),
    ) {
        match read_as(name, format!("{start}{text}"), &Selection::default()) {
            Ok(found) => prop_assert_eq!(found.rows.recorded().rows(), found.findings.rows),
            Err(error) => prop_assert!(error.to_string().contains(name)),
        }
    }
}
