//! What a column's name says about it.

use crate::{ColumnType, Table};

const TIMES: [&str; 5] = ["time", "timestamp", "date", "datetime", "ds"];
const CLOCKS: [&str; 16] = [
    "t", "ts", "epoch", "elapsed", "year", "day", "sec", "secs", "seconds", "ms", "millis", "unix",
    "unixtime", "logged", "created", "stamp",
];
/// Places in a cycle, which are worth reading although they count.
const CYCLES: [&str; 11] = [
    "month", "quarter", "week", "weekday", "dow", "day", "hour", "hr", "minute", "period", "season",
];
const INDICES: [&str; 9] =
    ["index", "idx", "row", "rowid", "rownames", "row names", "unnamed 0", "level 0", "subject"];
/// Counters of rows, as against the age of a thing.
const COUNTERS: [&str; 9] = ["step", "sample", "frame", "record", "tick", "n", "i", "k", "no"];
/// Things of which a file may hold several, each with a series of its own.
const ENTITIES: [&str; 27] = [
    "series",
    "tag",
    "tagname",
    "country",
    "unit",
    "machine",
    "engine",
    "device",
    "sensor",
    "meter",
    "station",
    "site",
    "store",
    "shop",
    "item",
    "product",
    "sku",
    "subject",
    "patient",
    "participant",
    "user",
    "recording",
    "record",
    "run",
    "trial",
    "symbol",
    "ticker",
];
const LABELS: [&str; 8] =
    ["label", "class", "activity", "state", "status", "fault", "event", "type"];
/// Names that other tools give the column that tells series apart.
const KEYS: [&str; 5] = ["sequence", "unique id", "series id", "series name", "item id"];

pub(super) struct Name<'a> {
    pub text: &'a str,
    words: Vec<String>,
}

impl<'a> Name<'a> {
    pub fn new(text: &'a str) -> Self {
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        Self { text, words: words.map(str::to_lowercase).collect() }
    }

    fn has(&self, among: &[&str]) -> bool {
        self.words.iter().any(|word| among.contains(&&**word))
    }

    pub fn is(&self, among: &[&str]) -> bool {
        among.contains(&&*self.words.join(" "))
    }

    /// It says outright that it is the time.
    pub fn is_time(&self) -> bool {
        self.is(&TIMES)
    }

    pub fn hints_at_time(&self) -> bool {
        self.has(&TIMES) || self.has(&CLOCKS)
    }

    pub fn is_cycle(&self) -> bool {
        self.has(&CYCLES)
    }

    /// It counts rows or time, and so tells no series apart and is nothing's age.
    pub fn counts(&self) -> bool {
        self.hints_at_time() || self.is_cycle() || self.is(&COUNTERS) || self.has(&["sample"])
    }

    pub fn is_key(&self) -> bool {
        self.is(&KEYS)
    }

    pub fn is_identifier(&self) -> bool {
        let stem = self.text.strip_suffix("ID").or(self.text.strip_suffix("Id"));
        stem.is_some_and(|stem| stem.ends_with(char::is_lowercase))
            || ["", "#"].contains(&self.text.trim())
            || self.has(&["id", "uuid"])
            || self.text.starts_with("__index_level_")
            || self.is(&INDICES)
    }

    /// It names or numbers things, such as `unit`, `store name` or `sensor_id`.
    pub fn is_entity(&self) -> bool {
        let is_filler =
            |word: &String| ["id", "no", "nr", "nbr", "number", "name", "code"].contains(&&**word);
        let rest: Vec<&String> = self.words.iter().filter(|word| !is_filler(word)).collect();
        !self.has(&LABELS)
            && (self.is_identifier() || matches!(rest[..], [word] if ENTITIES.contains(&&**word)))
    }
}

/// Whether a column of this name says where a row belongs.
pub(crate) fn could_place_rows(name: &str) -> bool {
    let name = Name::new(name);
    name.is_time()
        || name.is(&["t", "year"])
        || name.is(&COUNTERS)
        || name.is_key()
        || name.is_entity()
}

pub(crate) fn is_hour(name: &str) -> bool {
    Name::new(name).is(&["hour", "hr"])
}

pub(crate) fn is_time_of_day(name: &str) -> bool {
    Name::new(name).is(&["time", "clock", "time of day", "hour"])
}

/// If `column` holds years: those that hold the month and any day, hour, minute and second.
pub(crate) fn date_parts(table: &Table, column: usize) -> Vec<usize> {
    const PARTS: [&[&str]; 5] = [
        &["month", "mon", "mo", "mm"],
        &["day", "dy", "dd"],
        &["hour", "hr", "hh"],
        &["minute", "min", "mn", "mm"],
        &["second", "sec", "ss"],
    ];
    let is = |at: usize, names: &[&str]| {
        table.columns()[at].holds == ColumnType::Number
            && Name::new(&table.columns()[at].name).is(names)
    };
    let mut parts = Vec::new();
    for names in PARTS.iter().filter(|_| is(column, &["year", "yr", "yy", "yyyy"])) {
        let Some(part) =
            (0..table.columns().len()).find(|at| is(*at, names) && !parts.contains(at))
        else {
            break;
        };
        parts.push(part);
    }
    parts
}
