//! Charts as SVG: within the page, and as files for slides.

mod bars;
mod canvas;
mod grids;
mod labels;
mod scatter;

pub use self::canvas::BREAKPOINTS;
use self::canvas::{Canvas, Ink, Phrase, Resolve, colour, escaped};
use crate::view::chart::{Chart, Plot, Symbol};
use crate::view::page::View;

const FILE_WIDTH: f64 = 1280.0;
const MARGIN: f64 = 40.0;
const INNER_WIDTH: f64 = FILE_WIDTH - 2.0 * MARGIN;
const FONTS: &str = "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif";
const LEGEND_LINE: f64 = 30.0;

/// The plot alone. The page gives its title, legend and description as text.
pub fn inline(chart: &Chart, resolve: Resolve<'_>) -> String {
    let mut canvas = Canvas::new(None);
    let height = draw(&mut canvas, &chart.plot, resolve);
    format!(r#"<svg width="100%" height="{height}" aria-hidden="true">{}</svg>"#, canvas.svg)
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
    let foot = draw(&mut body, &chart.plot, &|_| None) + 32.0;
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

/// Returns the height that it took.
fn draw(canvas: &mut Canvas, plot: &Plot, resolve: Resolve<'_>) -> f64 {
    match plot {
        Plot::Bars(bars) => bars::draw(canvas, bars, resolve),
        Plot::Scatter(scatter) => scatter::draw(canvas, scatter, resolve),
        Plot::Intervals(intervals) => grids::draw_intervals(canvas, intervals),
        Plot::Heat(heat) => grids::draw_heat(canvas, heat),
    }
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
