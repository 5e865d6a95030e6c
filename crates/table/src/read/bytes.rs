//! From a file to its text.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::Encoding;
use sor_series::{Error, Result, Setting, quoted};

use super::MAX_LINE_BYTES;
use crate::{InFile, Spelling};

pub(super) type Bytes = Box<dyn Read + Send>;

/// A file's name in lower case, without the ending of its compression.
pub(super) fn plain_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.strip_suffix(".gz").or(name.strip_suffix(".zst")).unwrap_or(&name).into()
}

/// The text of the file at `path`, as UTF-8.
pub(super) fn open(path: &Path, spelling: &Spelling) -> Result<Bytes> {
    let file = File::open(path).in_file(path)?;
    let bytes: Bytes = match path.extension().map(|ending| ending.to_ascii_lowercase()) {
        Some(ending) if ending == "gz" => Box::new(flate2::read::MultiGzDecoder::new(file)),
        Some(ending) if ending == "zst" => Box::new(zstd::Decoder::new(file).in_file(path)?),
        _ => Box::new(file),
    };
    decoded(path, bytes, spelling)
}

/// `bytes` as UTF-8, from the encoding that the user or a byte-order mark names. The lines above a
/// given header are emptied.
pub(super) fn decoded(name: &Path, bytes: Bytes, spelling: &Spelling) -> Result<Bytes> {
    let encoding = spelling.encoding.as_ref().map(|label| {
        Encoding::for_label(label.as_bytes()).ok_or_else(|| {
            let cause =
                format_args!("{} is no encoding; name one like windows-1252", quoted(label));
            Error::new(name, cause).settled_by(Setting::Encoding)
        })
    });
    let mut builder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    builder.encoding(encoding.transpose()?).utf8_passthru(true).strip_bom(true).bom_override(true);
    let Some(above @ 1..) = spelling.header_line.map(|line| line.saturating_sub(1)) else {
        return Ok(Box::new(builder.build(bytes)));
    };
    let mut text = BufReader::new(builder.build(bytes));
    for _ in 0..above {
        if text.skip_until(b'\n').in_file(name)? == 0 {
            let cause = format_args!("has fewer than {} lines; give the header's", above + 1);
            return Err(Error::new(name, cause).settled_by(Setting::HeaderLine));
        }
    }
    Ok(Box::new(std::io::repeat(b'\n').take(above as u64).chain(text)))
}

/// The whole of a small text file, such as a spec.
pub fn read_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    let mut bytes = open(path, &Spelling::default())?.take(MAX_LINE_BYTES as u64);
    match bytes.read_to_string(&mut text).in_file(path)? {
        MAX_LINE_BYTES => Err(Error::new(path, "is far too large to be a spec")),
        _ => Ok(text),
    }
}

pub(super) fn too_long() -> String {
    let megabytes = MAX_LINE_BYTES >> 20;
    format!(
        "the line would need more than the limit of {megabytes} MB of memory; \
         look for a quote that is never closed, or for missing line ends"
    )
}
