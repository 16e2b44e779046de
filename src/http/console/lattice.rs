//! A cube's cuboids as a lattice: a row for each number of dimensions, by size and by hits.

use itertools::Itertools;
use maud::{Markup, html};

use super::format::{bytes, count, counted};
use crate::http::records::Cuboid;

/// The cuboids that are drawn in one row: the most read, and then the largest.
const ROW_NODES: usize = 14;

const ROW_HEIGHT: usize = 60;

/// In a row with more cuboids than this, only those that are read are named.
const NAMED_NODES: usize = 5;

/// The letters that the names in one row have room for.
const ROW_LETTERS: usize = 90;

struct Node<'a> {
    cuboid: &'a Cuboid,
    /// In per cent of the width.
    x: f64,
    y: usize,
    is_named: bool,
}

/// How much a cuboid is read, from 0 to 3.
pub fn heat(cuboid: &Cuboid, most_hits: u64) -> u8 {
    (3.0 * (cuboid.hits as f64 / most_hits.max(1) as f64).sqrt()).ceil() as u8
}

/// `cuboids` are in the order in which they deserve to be drawn.
pub fn lattice(cuboids: &[Cuboid]) -> Markup {
    let levels = cuboids
        .iter()
        .into_group_map_by(|cuboid| cuboid.positions.len());
    let levels = levels
        .into_iter()
        .sorted_by_key(|(level, _)| std::cmp::Reverse(*level))
        .collect_vec();
    let mut nodes = Vec::new();
    for (row, (_, level)) in levels.iter().enumerate() {
        let drawn = level.iter().take(ROW_NODES);
        let drawn = drawn
            .sorted_by_key(|cuboid| cuboid.positions.iter().sorted().collect_vec())
            .collect_vec();
        nodes.extend(drawn.iter().enumerate().map(|(at, cuboid)| Node {
            cuboid,
            x: 8.0 + 92.0 * (at as f64 + 0.5) / drawn.len() as f64,
            y: row * ROW_HEIGHT + 22,
            is_named: (drawn.len() <= NAMED_NODES || cuboid.hits > 0)
                && cuboid.dimensions.len() * drawn.len() <= ROW_LETTERS,
        }));
    }
    let largest = cuboids
        .iter()
        .map(|cuboid| cuboid.bytes)
        .max()
        .unwrap_or(0)
        .max(1);
    let most_hits = cuboids.iter().map(|cuboid| cuboid.hits).max().unwrap_or(0);
    let radius = |node: &Node| 4.0 + 12.0 * (node.cuboid.bytes as f64 / largest as f64).sqrt();
    let x = |node: &Node| format!("{:.2}%", node.x);
    html! {
        div.lattice {
            svg height=(levels.len() * ROW_HEIGHT) role="img" aria-label="The cuboids by their number of dimensions, as in the table below" {
                @for (row, (level, _)) in levels.iter().enumerate() {
                    text.level y=(row * ROW_HEIGHT + 26) { (level) "-D" }
                }
                @for node in &nodes {
                    @for parent in parents(node, &nodes) { line x1=(x(node)) y1=(node.y) x2=(x(parent)) y2=(parent.y) {} }
                }
                @for node in &nodes {
                    @let Cuboid { dimensions, row_count, hits, .. } = node.cuboid;
                    circle cx=(x(node)) cy=(node.y) r=(format!("{:.1}", radius(node))) data-heat=(heat(node.cuboid, most_hits)) {
                        title { (dimensions) "\n" (counted(*row_count, "row")) ", " (bytes(node.cuboid.bytes)) ", " (counted(*hits, "hit")) }
                    }
                    @if node.is_named { text.name x=(x(node)) y=(node.y + radius(node) as usize + 15) { (dimensions) } }
                }
            }
            p.note {
                "Area shows size, and colour shows hits. A line leads up to a cuboid with more dimensions."
                @if nodes.len() < cuboids.len() { " " (count(nodes.len() as u64)) " of " (count(cuboids.len() as u64)) " are drawn." }
            }
        }
    }
}

/// The nearest of the drawn cuboids that have all of a node's dimensions, and more.
fn parents<'a>(node: &Node, nodes: &'a [Node<'a>]) -> Vec<&'a Node<'a>> {
    let covers = |other: &&Node| {
        other.y < node.y
            && node
                .cuboid
                .positions
                .iter()
                .all(|own| other.cuboid.positions.contains(own))
    };
    nodes.iter().filter(covers).max_set_by_key(|other| other.y)
}
