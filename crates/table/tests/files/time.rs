//! Time as an axis: its spellings, its order, its gaps and its calendar.

use crate::*;

fn series(stamps: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    stamps
        .into_iter()
        .zip(0..)
        .fold("date,x\n".into(), |text, (stamp, n)| text + &format!("{stamp},{}.5\n", n * n % 7))
}

#[test]
fn each_spelling_of_time_is_continued() {
    for (stamps, next) in [
        (["2024-03-01 22:00", "2024-03-01 23:00", "2024-03-01 24:00"], "2024-03-02T01:00:00"),
        (
            ["2024-03-01 16.00.00", "2024-03-01 17.00.00", "2024-03-01 18.00.00"],
            "2024-03-01T19:00:00",
        ),
        (["20240301T160000", "20240301T170000", "20240301T180000"], "2024-03-01T19:00:00"),
        (["20-Jan-24", "21-Jan-24", "22-Jan-24"], "2024-01-23T00:00:00"),
        (
            ["Sat Mar 30 00:00:00 2024", "Sat Mar 30 01:00:00 2024", "Sat Mar 30 02:00:00 2024"],
            "2024-03-30T03:00:00",
        ),
        (
            [
                "30/Mar/2024:00:00:00 +0000",
                "30/Mar/2024:01:00:00 +0000",
                "30/Mar/2024:02:00:00 +0000",
            ],
            "2024-03-30T03:00:00",
        ),
        (["2023Q2", "2023Q3", "2023Q4"], "2024-01-01T00:00:00"),
        (["2024-W01", "2024-W02", "2024-W03"], "2024-01-22T00:00:00"),
        (["Nov-89", "Dec-89", "Jan-90"], "1990-02-01T00:00:00"),
        (["1700000000", "1700000060", "1700000120"], "2023-11-14T22:16:20"),
    ] {
        let found = read(series(stamps)).future(1);
        assert!(found[0].starts_with(next), "{stamps:?} gave {found:?}");
    }
}

#[test]
fn a_time_that_cannot_be_read_names_the_setting_that_settles_it() {
    let setting = |stamps: [&str; 3]| {
        read_as("a.csv", series(stamps), &Selection::default()).err().unwrap().setting()
    };
    assert_eq!(setting(["01/02/2024", "01/03/2024", "01/04/2024"]), Some(Setting::Dates));
    assert_eq!(
        setting(["3rd day of 2024", "4th day of 2024", "5th day of 2024"]),
        Some(Setting::TimeFormat)
    );
}

#[test]
fn newest_first_is_read_oldest_first_and_a_repeated_time_keeps_its_first_row() {
    assert_eq!(
        read("day,x\n2024-01-04,5\n2024-01-03,2\n2024-01-02,3\n2024-01-01,7\n").first_input(),
        "7 3 2 5"
    );
    let found = read(series((1..=20).chain(20..=28).map(|day| format!("2024-01-{day:02}"))));
    assert_eq!((found.findings.rows, found.rows.inputs[[19, 0]]), (28, 4.5));
    assert!(found.findings.warnings().any(|warning| warning.contains("line 22")));
}

#[test]
fn absent_rows_become_missing_values_and_a_long_gap_starts_again() {
    let found = read(series([1, 2, 3, 4, 7, 8, 9].map(|day| format!("2024-01-{day:02}"))));
    assert_eq!(found.first_input(), "0.5 1.5 4.5 2.5 NaN NaN 2.5 4.5 1.5");
    let found = read(series(
        [2020, 2024]
            .into_iter()
            .flat_map(|year| (1..=4).map(move |day| format!("{year}-01-{day:02}"))),
    ));
    assert_eq!(found.rows.steps(), [0, 1, 2, 3, 0, 1, 2, 3]);
}

#[test]
fn opening_hours_and_local_days_are_no_gaps() {
    let open = (1..=26)
        .filter(|day| day % 7 % 6 != 0)
        .flat_map(|day| (9..17).map(move |hour| format!("2024-01-{day:02} {hour:02}:00")));
    let found = read(series(open));
    assert_eq!(
        (found.findings.absent_rows, found.future(1)),
        (0, vec!["2024-01-29T09:00:00".into()])
    );
    let local = (20..=31)
        .map(|day| format!("2024-03-{day}T00:00+01:00"))
        .chain((1..=5).map(|day| format!("2024-04-0{day}T00:00+02:00")));
    let found = read(series(local));
    assert!(
        found.findings.absent_rows == 0 && found.future(1)[0].starts_with("2024-04-06T00:00:00"),
        "{:?}",
        found.future(1)
    );
}

#[test]
fn data_at_another_step_than_a_models_is_refused() {
    let (daily, folder) = (
        read(series((1..=28).map(|day| format!("2024-01-{day:02}")))),
        tempfile::tempdir().unwrap(),
    );
    let path = folder.path().join("hourly.csv");
    std::fs::write(&path, series((0..24).map(|hour| format!("2024-01-01 {hour:02}:00")))).unwrap();
    let needs = Needs {
        roles: &daily.roles,
        reading: Reading::AS_STORED,
        profile: daily.dataset.profile(),
    };
    let message = Table::open(&path)
        .unwrap()
        .dataset_for(needs, &Selection::default())
        .unwrap_err()
        .to_string();
    assert!(message.contains("hour") && message.contains("day"), "{message}");
}

#[test]
fn a_time_in_several_columns_is_joined_and_a_row_of_totals_is_left_out() {
    let found = read("year,month,x\n2023,11,1.5\n2023,12,0.5\n2024,1,2.5\n");
    assert_eq!(
        (found.future(1), found.roles.inputs),
        (vec!["2024-02-01T00:00:00".into()], vec!["x".into()])
    );
    let found = read(
        "date,x,clock\n2024-01-13,1.5,10:00\n2024-01-13,0.5,11:00\n2024-01-13,2.5,12:00\n,4.5,\n",
    );
    assert_eq!(
        (found.future(1), found.first_input()),
        (vec!["2024-01-13T13:00:00".into()], "1.5 0.5 2.5".into())
    );
}

#[test]
fn pieces_that_interlock_are_one_series_and_some_weekdays_are_a_calendar() {
    let found = read(series(
        (1..=3).flat_map(|piece| (piece..=27).step_by(3)).map(|day| format!("2024-01-{day:02}")),
    ));
    assert_eq!(
        (found.findings.sequences, found.future(1)),
        (1, vec!["2024-01-28T00:00:00".into()])
    );
    let found = read(series(
        (1..=26)
            .filter(|day| [1, 3, 5].contains(&(day % 7)))
            .map(|day| format!("2024-01-{day:02}")),
    ));
    assert_eq!(found.future(2), ["2024-01-29T00:00:00", "2024-01-31T00:00:00"]);
}
