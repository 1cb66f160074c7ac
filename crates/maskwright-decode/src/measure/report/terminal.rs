//! A document as text for a terminal. Plots are left out, since tables hold their numbers.

use super::{Block, Document, visible};

const WIDTH: usize = 100;
const BOLD: &str = "1";
const DIM: &str = "2";
/// Plain, then black on yellow, black on orange, and white on red.
const SHADES: [&str; 4] = ["0", "38;5;16;48;5;229", "38;5;16;48;5;215", "38;5;231;48;5;160"];

impl Document {
    /// The report as lines of text, with ANSI styles if `colour` is on.
    pub fn to_terminal(&self, colour: bool) -> String {
        let styled = |style: &str, text: &str| match colour {
            true => format!("\x1b[{style}m{text}\x1b[0m"),
            false => text.to_owned(),
        };
        let wrapped = |text: &str| textwrap::fill(&visible(text), WIDTH);
        let mut parts = vec![styled(BOLD, &wrapped(&self.title))];
        for block in &self.blocks {
            parts.push(match block {
                Block::Heading(text) | Block::Lead(text) => styled(BOLD, &wrapped(text)),
                Block::Text(text) => wrapped(text),
                Block::Note(text) => styled(DIM, &wrapped(text)),
                Block::List(items) => {
                    let bullet =
                        textwrap::Options::new(WIDTH).initial_indent("- ").subsequent_indent("  ");
                    let items = items.iter().map(|item| textwrap::fill(&visible(item), &bullet));
                    items.collect::<Vec<_>>().join("\n")
                }
                Block::Table(rows) => {
                    let mut lines = aligned(rows);
                    lines[0] = styled(DIM, &lines[0]);
                    lines.join("\n")
                }
                Block::Tokens(tokens) => {
                    let shown = tokens.iter().map(|token| {
                        let lines = token.text.split('\n').map(visible);
                        let lines = lines.map(|line| styled(SHADES[token.shade()], &line));
                        lines.collect::<Vec<_>>().join("\n")
                    });
                    shown.collect()
                }
                Block::Plot(_) => continue,
            });
        }
        parts.join("\n\n") + "\n"
    }
}

fn aligned(rows: &[Vec<String>]) -> Vec<String> {
    let rows: Vec<Vec<_>> =
        rows.iter().map(|row| row.iter().map(|cell| visible(cell)).collect()).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<_> = (0..rows[0].len()).filter_map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("  {cell:width$}"));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
