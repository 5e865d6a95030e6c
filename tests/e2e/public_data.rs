//! Checks on public datasets, for a machine that has them. `SOR_PUBLIC_DATA` names their folder,
//! laid out as `docs/accuracy.md` describes.

use crate::sandbox::Sandbox;

#[test]
#[ignore = "needs SOR_PUBLIC_DATA"]
fn every_public_series_loads_as_it_is() {
    let printed = Sandbox::new().run("for file in $SOR_PUBLIC_DATA/{classify,detect,forecast,parquet}/*; do sor inspect $file; done");
    assert!(printed.contains("8143 rows in 1 sequence(s)\ninputs: Temperature, Humidity, Light, CO2, HumidityRatio, Occupancy; time: date"));
    assert!(printed.contains("173858 rows in 537 sequence(s)") && printed.contains("10093 rows"));
}

#[test]
#[ignore = "needs SOR_PUBLIC_DATA"]
fn defaults_keep_their_accuracy() {
    let sandbox = Sandbox::new();
    sandbox.run(
        "d=$SOR_PUBLIC_DATA
         sor train $d/classify/JapaneseVowels_TRAIN.ts -o m.parquet; sor predict m.parquet $d/classify/JapaneseVowels_TEST.ts -o vowels.parquet
         sor train $d/detect/datatraining.txt --task detect --target Occupancy -o m.parquet; sor predict m.parquet $d/detect/datatest.txt -o room.parquet
         head -5000 $d/forecast/santafe_laser.txt > train.txt; sed -n 4901,8000p $d/forecast/santafe_laser.txt > test.txt
         sor train train.txt --task forecast -o m.parquet; sor predict m.parquet test.txt -o laser.parquet",
    );
    assert!(sandbox.metric("vowels.parquet", "accuracy") >= 367.0 / 370.0);
    assert!(sandbox.metric("room.parquet", "accuracy") >= 0.974);
    assert!(sandbox.metric("laser.parquet", "nmse") <= 0.006);
}

/// A 1 is a narrow stroke and a 0 a wide ring, which a wrong order of pixels or slices would hide.
#[test]
#[ignore = "needs SOR_PUBLIC_DATA"]
fn both_usps_forms_show_upright_digits_with_the_right_labels() {
    let sandbox = Sandbox::new();
    for file in ["usps_all.mat", "zip.train.gz"] {
        sandbox.run(&format!("sor generate digits --usps $SOR_PUBLIC_DATA/usps/{file} --steps 30000 --delay 0 --duration 16 --jitter 0 -o d.parquet"));
        let table = sandbox.table("d.parquet");
        let ink = |digit: &str, row: &str| -> f64 {
            table
                .cells(digit)
                .zip(table.cells(row))
                .map(|(y, u)| y.number().unwrap() * u.number().unwrap())
                .sum()
        };
        assert!(
            ink("y7", "u2") > 1.5 * ink("y7", "u12") && ink("y6", "u12") > 1.5 * ink("y6", "u2"),
            "{file}"
        );
    }
}
