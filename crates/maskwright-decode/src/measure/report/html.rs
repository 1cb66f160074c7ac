//! A document as one web page, which runs no script and loads nothing.

use html_escape::{encode_double_quoted_attribute, encode_text};

use super::{Block, Document, Token};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

impl Document {
    /// The report as a self-contained page, with its plots.
    pub fn to_html(&self) -> String {
        let (title, style) = (encode_text(&self.title), include_str!("page.css"));
        let body: String = self.blocks.iter().map(|each| block(each) + "\n").collect();
        format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
             <title>{title}</title>\n<style>\n{style}</style>\n\
             <main>\n<h1>{title}</h1>\n{body}</main>\n</html>\n"
        )
    }
}

fn block(block: &Block) -> String {
    match block {
        Block::Heading(text) => element("h2", text),
        Block::Lead(text) => format!("<p class=\"lead\">{}</p>", encode_text(text)),
        Block::Text(text) => element("p", text),
        Block::Note(text) => format!("<p class=\"note\">{}</p>", encode_text(text)),
        Block::List(items) => format!("<ul>{}</ul>", elements("li", items)),
        Block::Table(rows) => {
            let row = |(index, cells): (usize, &Vec<String>)| {
                format!("<tr>{}</tr>\n", elements(if index == 0 { "th" } else { "td" }, cells))
            };
            let rows: String = rows.iter().enumerate().map(row).collect();
            format!("<div class=\"wide\"><table>\n{rows}</table></div>")
        }
        Block::Plot(plot) => plot.to_svg().map_or_else(String::new, |svg| {
            let label = encode_double_quoted_attribute(&plot.title);
            format!("<figure role=\"img\" aria-label=\"{label}\">\n{svg}</figure>")
        }),
        Block::Tokens(tokens) => {
            format!("<pre>{}</pre>", tokens.iter().map(token).collect::<String>())
        }
    }
}

fn token(token: &Token) -> String {
    let (detail, text) = (encode_double_quoted_attribute(&token.detail), encode_text(&token.text));
    format!("<span class=\"shade{}\" title=\"{detail}\">{text}</span>", token.shade())
}

fn element(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{tag}>", encode_text(text))
}

fn elements(tag: &str, texts: &[String]) -> String {
    texts.iter().map(|text| element(tag, text)).collect()
}
