//! Draws flott's throughput over Flink's as bars on a logarithmic scale.

use crate::report::rounded;

const WIDTH: usize = 720;
const TOP: usize = 36;
const ROW: usize = 24;
/// Where the names end, and where the scale starts and ends.
const NAMES: f64 = 300.0;
const SCALE: [f64; 2] = [320.0, 660.0];
/// Both can be read on a light page and on a dark one.
const INK: &str = "#787f88";
const BAR: &str = "#3b82d6";

pub(crate) fn svg(ratios: &[(String, f64)]) -> String {
    let least = ratios.iter().fold(1.0, |least, (_, ratio)| ratio.min(least));
    let most = ratios.iter().fold(10.0, |most, (_, ratio)| ratio.max(most));
    let x = |ratio: f64| SCALE[0] + (SCALE[1] - SCALE[0]) * (ratio / least).log(most / least);
    let bottom = TOP + ROW * ratios.len();
    let text = |x: f64, y: usize, anchor: &str, text: &str| {
        format!(r#"<text x="{x:.0}" y="{y}" text-anchor="{anchor}">{text}</text>"#)
    };

    let title = "flott's throughput as a multiple of Flink's (logarithmic scale)";
    let mut parts = vec![format!("<title>{title}</title>"), text(WIDTH as f64 / 2.0, 18, "middle", title)];
    for tick in [1.0, 3.0, 10.0, 30.0, 100.0, 300.0].into_iter().filter(|&tick| tick <= most) {
        parts.push(format!(r#"<path d="M{:.0} {TOP}V{bottom}" stroke="{INK}" opacity=".25"/>"#, x(tick)));
        parts.push(text(x(tick), bottom + 16, "middle", &format!("{tick}×")));
    }
    for (row, (name, ratio)) in ratios.iter().enumerate() {
        let (y, start, end) = (TOP + ROW * row + ROW / 2, x(1.0), x(*ratio));
        parts.push(text(NAMES, y + 4, "end", &name.replace('`', "")));
        parts.push(format!(r#"<path d="M{start:.0} {y}H{end:.0}" stroke="{BAR}" stroke-width="14"/>"#));
        parts.push(text(end.max(start) + 6.0, y + 4, "start", &format!("{}×", rounded(*ratio))));
    }
    let (height, font) = (bottom + 24, r#"font-family="system-ui, sans-serif" font-size="13""#);
    let size = format!(r#"width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}""#);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" {size} {font} fill=\"{INK}\">\n{}\n</svg>\n",
        parts.join("\n")
    )
}
