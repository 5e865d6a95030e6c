//! Runs the manual's transcripts, each page in an empty folder.
//!
//! In a `console` block, a line that starts with `$ ` is a command, and the lines below it are what
//! it prints; a lone `...` stands for all of that. A `toml` block whose first line is `# NAME.toml`
//! is saved under that name. Numbers may differ a little, since other CPUs round differently.
//! `SOR_REWRITE_MANUAL=1` writes what the commands print into the pages.

use std::path::Path;

use crate::sandbox::{ROOT, Sandbox};

fn agree(expected: &str, found: &str) -> bool {
    let words = |text: &'_ str| {
        text.split([' ', '\n', ','])
            .filter(|word| !word.is_empty())
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let alike = |(a, b): (&String, &String)| match (a.parse::<f64>(), b.parse::<f64>()) {
        (Ok(a), Ok(b)) => (a - b).abs() <= 1e-6 + 0.15 * a.abs(),
        _ => a == b,
    };
    let (expected, found) = (words(expected), words(found));
    expected.len() == found.len() && expected.iter().zip(&found).all(alike)
}

fn check(page: &Path) -> usize {
    let (sandbox, text) = (Sandbox::new(), std::fs::read_to_string(page).unwrap());
    let rewrites = std::env::var_os("SOR_REWRITE_MANUAL").is_some();
    let mut commands = 0;
    let mut block = |block: &str| {
        if let Some((name, _)) =
            block.strip_prefix("toml\n# ").and_then(|rest| rest.split_once(".toml\n"))
        {
            sandbox.write(&format!("{name}.toml"), &block["toml\n".len()..]);
        }
        let Some(transcript) = block.strip_prefix("console") else { return block.to_owned() };
        let mut rewritten = String::from("console\n");
        for step in transcript.split("\n$ ").skip(1) {
            let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
            let found = sandbox.run(&format!("exec 2>&1; {command}"));
            let found = if expected.trim() == "..." { "...\n" } else { &found };
            assert!(
                rewrites || agree(expected, found),
                "{}: `{command}` printed\n{found}",
                page.display()
            );
            rewritten += &format!("$ {command}\n{found}");
            commands += 1;
        }
        rewritten
    };
    let pieces: Vec<String> = text.split("```").map(&mut block).collect();
    if rewrites {
        std::fs::write(page, pieces.join("```")).unwrap();
    }
    commands
}

#[test]
fn the_manuals_transcripts_are_true() {
    let pages =
        std::fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .chain([Path::new(ROOT).join("README.md")]);
    assert!(pages.map(|page| check(&page)).sum::<usize>() > 20);
}
