//! Series are told apart, however a file lays them out.

use crate::*;

fn names(found: &Read) -> Vec<String> {
    sor_series::runs_of(&found.rows.sequence).into_iter().map(|(name, _)| name).collect()
}

fn panel(header: &str, keys: &[&str], is_by_time: bool) -> String {
    let mut rows =
        Vec::from_iter((0..keys.len()).flat_map(|key| (1..=25).map(move |day| (key, day))));
    rows.sort_by_key(|(_, day)| day * usize::from(is_by_time));
    rows.iter().fold(format!("date,{header},x\n"), |text, (key, day)| {
        text + &format!("2024-01-{day:02},{},{}.5\n", keys[*key], key * 100 + day * day % 7)
    })
}

#[test]
fn stacked_and_interleaved_series_read_alike_with_their_identifiers_as_written() {
    for keys in [&["01067", "7A", "NA"][..], &["18446744073709551614", "18446744073709551615"]] {
        let [stacked, interleaved] =
            [false, true].map(|is_by_time| read(panel("unique_id", keys, is_by_time)));
        assert_eq!(names(&stacked), keys);
        assert_eq!(
            (names(&interleaved), interleaved.first_input()),
            (names(&stacked), stacked.first_input())
        );
    }
}

#[test]
fn several_key_columns_are_found() {
    let found = read(panel("shop,ware", &["a,x", "a,y", "b,x", "b,y"], true));
    assert_eq!(
        (found.roles.sequence, found.findings.sequences),
        (vec!["shop".into(), "ware".into()], 4)
    );
}

#[test]
fn a_unit_number_beside_a_counter_that_restarts_is_no_input() {
    let rows = (1..=6).flat_map(|unit| {
        (1..=30 + unit).map(move |cycle| format!("{unit},{cycle},{}.25\n", cycle * cycle % 11))
    });
    let found = read(format!("unit,cycle,heat\n{}", rows.collect::<String>()));
    assert_eq!(
        (found.roles.inputs, found.findings.sequences),
        (vec!["cycle".into(), "heat".into()], 6)
    );
}

#[test]
fn each_file_of_a_folder_is_a_sequence_and_a_delta_table_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["left", "right"] {
        std::fs::write(folder.path().join(format!("{name}.csv")), "x,y\n1.5,7\n0.5,2\n2.5,4\n")
            .unwrap();
    }
    assert_eq!(names(&open(folder.path(), &Selection::default()).unwrap()), ["left", "right"]);
    std::fs::create_dir(folder.path().join("_delta_log")).unwrap();
    assert!(
        open(folder.path(), &Selection::default()).err().unwrap().to_string().contains("Delta")
    );
}

#[test]
fn archives_and_compressed_text_are_read() {
    let tsf =
        "@relation r\n@attribute series_name string\n@frequency yearly\n@data\nA:1,2,?,4\nB:5,6\n";
    let found = read_as("a.tsf", tsf, &Selection::default()).unwrap();
    assert_eq!(
        (names(&found), found.first_input()),
        (vec!["A".into(), "B".into()], "1 2 NaN 4 5 6".into())
    );
    let found =
        read_as("Tiny_TRAIN.tsv", "1\t0.5\t0.25\n2\t1.5\t1.25\n", &Selection::default()).unwrap();
    assert_eq!((found.rows.label(3), found.first_input()), (Some("2"), "0.5 0.25 1.5 1.25".into()));
    let packed = zstd::encode_all(&b"x\n1.5\n0.5\n"[..], 1).unwrap();
    assert_eq!(
        read_as("a.csv.zst", packed, &Selection::default()).unwrap().first_input(),
        "1.5 0.5"
    );
}
