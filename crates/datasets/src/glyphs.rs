//! The USPS images of handwritten digits.

use std::io::Read;
use std::path::Path;

use sor_series::Error;

use crate::Result;

/// Pixels along each side of an image.
pub(crate) const SIDE: usize = 16;

/// The most that a file of images may hold once unpacked.
const MOST_BYTES: u64 = 256 << 20;

/// Ink from 0 to 1, by column and then by row from the top.
pub(crate) type Image = [[f32; SIDE]; SIDE];

/// Images of the digits.
pub struct Glyphs {
    pub(crate) by_digit: [Vec<Image>; 10],
    pub(crate) hash: String,
}

impl Glyphs {
    /// Reads `usps_all.mat`, or text with a label and 256 row-major values in ±1 on each line,
    /// which is gzipped if its name ends in `.gz`.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(|cause| Error::new(path, cause))?;
        let by_digit = if bytes.starts_with(b"MATLAB") {
            from_mat(&bytes)
        } else if path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gz")) {
            from_text(flate2::read::MultiGzDecoder::new(&bytes[..]))
        } else {
            from_text(&bytes[..])
        };
        let by_digit = by_digit.map_err(|cause| Error::new(path, cause))?;
        if by_digit.iter().all(|images| images.len() < 2) {
            return Err(Error::new(path, "needs two images of a digit, one for each split").into());
        }
        Ok(Self { by_digit, hash: sor_table::hash_file(path)? })
    }
}

fn from_mat(bytes: &[u8]) -> std::result::Result<[Vec<Image>; 10], String> {
    let parsed = std::panic::catch_unwind(|| matfile::MatFile::parse(bytes).ok());
    let file = parsed.ok().flatten().ok_or("is a truncated or damaged MAT file")?;
    let pixels = match file.find_by_name("data").map(|array| (&array.size()[..], array.data())) {
        Some(([256, _, 10], matfile::NumericData::UInt8 { real, .. })) if !real.is_empty() => real,
        _ => return Err("has no whole variable `data` of 256 x N x 10 bytes".into()),
    };
    let image = |pixels: &[u8]| -> Image {
        std::array::from_fn(|column| {
            std::array::from_fn(|row| f32::from(pixels[column * SIDE + row]) / 255.0)
        })
    };
    // The slices hold the digits 1 to 9, and then 0.
    let slice = pixels.len() / 10;
    Ok(std::array::from_fn(|digit| {
        pixels[(digit + 9) % 10 * slice..][..slice].chunks_exact(256).map(image).collect()
    }))
}

fn from_text(reader: impl Read) -> std::result::Result<[Vec<Image>; 10], String> {
    let text = std::io::read_to_string(reader.take(MOST_BYTES))
        .map_err(|cause| format!("is neither a MAT file nor whole text: {cause}"))?;
    let mut by_digit: [Vec<Image>; 10] = Default::default();
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let cells = line.split([' ', '\t', ',', ';']).filter(|cell| !cell.is_empty());
        match cells.map(str::parse).collect::<std::result::Result<Vec<f32>, _>>().as_deref() {
            Ok([]) => {}
            Ok([label, pixels @ ..])
                if (0..10u8).any(|digit| f32::from(digit) == *label)
                    && pixels.len() == SIDE * SIDE
                    && pixels.iter().all(|pixel| pixel.abs() <= 1.0) =>
            {
                let ink = |row: usize, column: usize| (pixels[row * SIDE + column] + 1.0) / 2.0;
                by_digit[*label as usize].push(std::array::from_fn(|column| {
                    std::array::from_fn(|row| ink(row, column))
                }));
            }
            _ => {
                return Err(format!(
                    "line {number} is not a digit followed by 256 values from -1 to 1"
                ));
            }
        }
    }
    Ok(by_digit)
}
