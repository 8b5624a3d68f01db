//! Charts as SVG: within the page, and as files for slides.

mod bars;
mod canvas;
mod grids;
mod labels;
mod scatter;

pub use self::canvas::BREAKPOINTS;
use self::canvas::{Canvas, HEADING_HEIGHT, Heading, Ink, Phrase, Resolve, Strip, colour, escaped};
use crate::format::short_names;
use crate::view::chart::{Chart, Plot, Symbol};
use crate::view::page::View;

const FILE_WIDTH: f64 = 1280.0;
const MARGIN: f64 = 40.0;
const INNER_WIDTH: f64 = FILE_WIDTH - 2.0 * MARGIN;
const FONTS: &str = "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif";
const LEGEND_LINE: f64 = 30.0;
/// The most characters of a name that leave room on its line for the value.
const LONGEST_NAME: usize = 100;

/// The plot alone. The page gives its title, legend and description as text.
pub fn inline(chart: &Chart, resolve: Resolve<'_>) -> String {
    let mut html = String::new();
    for Strip { heading, svg, height } in strips(&chart.plot, None, resolve) {
        if let Some(Heading { name, value, note }) = heading {
            let [name, value, note] = [name, value, note].map(escaped);
            html += &format!("<p><b>{name}</b> <span>{value}</span> <small>{note}</small></p>");
        }
        html += &format!(r#"<svg width="100%" height="{height}" aria-hidden="true">{svg}</svg>"#);
    }
    html
}

/// One entry of a legend in the page.
pub fn inline_symbol(symbol: &Symbol) -> String {
    format!(
        r#"<svg width="20" height="20" viewBox="-10 -10 20 20" aria-hidden="true">{}</svg>"#,
        shape(symbol)
    )
}

/// Whole in itself, since it will be shown without the report: its foot says what the figures rest on.
pub fn file(chart: &Chart, view: &View) -> String {
    let footer = &format!("flow-bench. {}", view.scope);
    let mut head = Canvas::new(Some(INNER_WIDTH));
    let mut y = 0.0;
    if let Some(notice) = view.notice {
        head.svg += &format!(r##"<rect x="-{MARGIN}" width="{FILE_WIDTH}" height="44" fill="#ffd84d"/>"##);
        head.text(0.0, 0.0, 28.0, "start", &[Phrase::new(notice, 17, Ink::OnFill).bold()]);
        y += 44.0;
    }
    y += 54.0;
    let title =
        [Phrase::new(&chart.title, 28, Ink::Strong).bold(), Phrase::new(&chart.subtitle, 16, Ink::Soft)];
    head.text(0.0, 0.0, y, "start", &title);
    y = if chart.legend.is_empty() { y } else { legend(&mut head, chart, y + 32.0) } + 26.0;

    let mut body = Canvas::new(Some(INNER_WIDTH));
    let foot = stack(&mut body, &chart.plot) + 32.0;
    body.text(0.0, 0.0, foot, "start", &[Phrase::new(footer, 14, Ink::Soft)]);
    let height = y + foot + 26.0;
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{FILE_WIDTH}" height="{height}" viewBox="0 0 {FILE_WIDTH} {height}" role="img" font-family="{FONTS}">
<title>{}</title>
<desc>{}</desc>
<rect width="{FILE_WIDTH}" height="{height}" fill="#fff"/>
<g transform="translate({MARGIN} 0)">{}</g>
<g transform="translate({MARGIN} {y})">{}</g>
</svg>
"##,
        escaped(&chart.title),
        escaped(&chart.description),
        head.svg,
        body.svg,
    )
}

fn strips<'a>(plot: &'a Plot, width: Option<f64>, resolve: Resolve<'_>) -> Vec<Strip<'a>> {
    match plot {
        Plot::Bars(bars) => bars.iter().map(|bar| bars::strip(bar, width, resolve)).collect(),
        Plot::Scatter(scatter) => {
            vec![Strip::new(width, None, |canvas| scatter::draw(canvas, scatter, resolve))]
        }
        Plot::Intervals(intervals) => grids::interval_strips(intervals, width),
        Plot::Heat(heat) => vec![Strip::new(width, None, |canvas| grids::draw_heat(canvas, heat))],
    }
}

/// Draws a file's strips under each other, and returns the height that they took.
fn stack(canvas: &mut Canvas, plot: &Plot) -> f64 {
    let strips = strips(plot, canvas.width, &|_| None);
    let names: Vec<_> = strips.iter().map(|strip| strip.heading.as_ref().map_or("", |it| it.name)).collect();
    let mut y = 0.0;
    for (strip, short_name) in strips.iter().zip(short_names(&names, LONGEST_NAME)) {
        if let Some(Heading { value, note, .. }) = strip.heading {
            let whole = [
                Phrase::new(&short_name, 15, Ink::Strong).bold(),
                Phrase::new(value, 15, Ink::Strong),
                Phrase::new(note, 13, Ink::Soft),
            ];
            let fits = whole.iter().map(Phrase::width).sum::<f64>() < INNER_WIDTH - MARGIN;
            canvas.text(0.0, 0.0, y + 17.0, "start", if fits { &whole } else { &whole[..2] });
            y += HEADING_HEIGHT;
        }
        canvas.svg += &format!(r#"<g transform="translate(0 {y})">{}</g>"#, strip.svg);
        y += strip.height;
    }
    y
}

/// Returns the middle of its last line.
fn legend(canvas: &mut Canvas, chart: &Chart, mut y: f64) -> f64 {
    let mut x = 0.0;
    for (symbol, label) in &chart.legend {
        let label = Phrase::new(label, 15, Ink::Strong);
        let width = label.width() + 46.0;
        if x > 0.0 && x + width > INNER_WIDTH {
            x = 0.0;
            y += LEGEND_LINE;
        }
        canvas.place((x + 10.0) / INNER_WIDTH, y, &shape(symbol), "");
        canvas.text(x / INNER_WIDTH, 27.0, y + 5.0, "start", &[label]);
        x += width;
    }
    y
}

fn shape(symbol: &Symbol) -> String {
    match symbol {
        Symbol::Marker(marker) => canvas::marker(*marker, 1.0, 1.0),
        Symbol::Fill(fill) => format!(
            r##"<rect x="-10" y="-10" width="20" height="20" rx="4" fill="{}"/><text y="4.5" text-anchor="middle" font-size="12" fill="#151a23">{}</text>"##,
            colour(fill.hue),
            escaped(&fill.mark),
        ),
    }
}
