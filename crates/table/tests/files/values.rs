//! Values are what was meant.

use sor_series::{Targets, Wild};

use crate::*;

#[test]
fn a_header_is_found_among_metadata_and_a_footer_is_left_out() {
    let found = read(
        "Station,North\nSerial,1047\n\nheat,flow,note\n°C,l/s,\n1.5,2,\n0.5,7,\n2.5,3,\nTotal,12,\n",
    );
    assert_eq!(
        (found.first_input(), found.roles.inputs),
        ("1.5 0.5 2.5".into(), vec!["heat".into(), "flow".into()])
    );
    assert!(!found.dataset.notes.take().is_empty());
}

#[test]
fn an_unclosed_quote_is_an_error_and_a_row_of_missing_values_is_a_row() {
    assert_refused("a.csv", "x,note\n1,a\n2,\"b\n3,c\n4,d\n", "quote");
    assert_eq!(
        read("x,y\n1.5,2\nNA,NA\n.,unavailable\n3.5,1\n0.5,4\n").first_input(),
        "1.5 NaN NaN 3.5 0.5"
    );
}

#[test]
fn thousands_are_not_read_as_fractions() {
    assert_eq!(read("sales;price\n985;2,5\n1.088;2,25\n912;2,75\n").first_input(), "985 1088 912");
}

#[test]
fn codes_are_missing_and_a_wild_value_is_treated_as_the_task_needs() {
    let value = |n: usize| match n {
        40 | 41 | 90 => -9999.0,
        150 => 3e7,
        _ => 20.0 + (n as f64).sin(),
    };
    let rows = [Chunk::new(
        0,
        0,
        Array2::from_shape_fn((300, 1), |(n, _)| value(n)),
        Array2::zeros((300, 0)),
    )];
    let cleaned = |wild| {
        collect(
            Dataset::from_chunks(
                &rows,
                Reading { targets: Targets::Unread, per_sequence: false, wild },
            )
            .unwrap(),
        )
        .unwrap()
        .rows
        .inputs
    };
    let (dropped, clipped) = (cleaned(Wild::Missing), cleaned(Wild::Clipped));
    assert!(
        [40, 41, 90, 150].iter().all(|&n| dropped[[n, 0]].is_nan())
            && dropped.iter().filter(|v| v.is_nan()).count() == 4
    );
    assert!(clipped[[40, 0]].is_nan() && (24.0..100.0).contains(&clipped[[150, 0]]));
}

#[test]
fn the_label_under_another_name_is_no_input_and_a_meter_is_one() {
    let row = |n: u64| {
        format!(
            "{},{},{}.5,{}\n",
            5_000_000_000 + 400 * n + n * n % 301,
            n / 9 % 2,
            n * n % 13,
            ["ok", "bad"][(n / 9 % 2) as usize]
        )
    };
    let (folder, selection) = (
        tempfile::tempdir().unwrap(),
        Selection { targets: vec!["state".into()], ..Selection::default() },
    );
    std::fs::write(
        folder.path().join("a.csv"),
        format!("energy_wh,code,x,state\n{}", (0..300).map(row).collect::<String>()),
    )
    .unwrap();
    let reading = Reading { targets: Targets::Labels, ..Reading::AS_STORED };
    let dataset =
        Table::open(&folder.path().join("a.csv")).unwrap().dataset(&selection, reading).unwrap();
    assert_eq!(dataset.roles().inputs, ["energy_wh", "x"]);
}

#[test]
fn text_in_another_encoding_needs_its_name() {
    let folder = tempfile::tempdir().unwrap();
    let paths = [folder.path().join("a.csv")];
    std::fs::write(&paths[0], b"W\xe4rme\n1.5\n0.5\n").unwrap();
    assert_eq!(Table::open(&paths[0]).err().unwrap().setting(), Some(Setting::Encoding));
    let spelling = Spelling { encoding: Some("windows-1252".into()), ..Spelling::default() };
    assert_eq!(Table::open_all(&paths, &spelling).unwrap().columns()[0].name, "Wärme");
}
