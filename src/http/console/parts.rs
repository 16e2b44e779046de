//! The pieces that pages are made of.

use maud::{Markup, Render, html};

use super::format::{count, encoded, sentence};
use super::layout::{Html, Reply};

/// Rows in one page of a list.
pub const PAGE_ROWS: usize = 20;

pub fn heading(title: impl Render, note: impl Render, actions: Markup) -> Markup {
    html! {
        header.heading {
            div { h1 { (title) } p.note { (note) } }
            div.actions { (actions) }
        }
    }
}

pub fn stat(label: &str, value: impl Render, note: impl Render) -> Markup {
    html! { div.stat { dt { (label) } dd { strong { (value) } span { (note) } } } }
}

pub fn card(id: &str, title: &str, aside: impl Render, content: Markup) -> Markup {
    html! {
        section.card id=(id) aria-label=(title) {
            header { h2 { (title) } div.aside { (aside) } }
            (content)
        }
    }
}

/// What stands where there is nothing yet, with the way to get something.
pub fn empty(title: &str, advice: impl Render, link: Option<(&str, &str)>) -> Markup {
    html! {
        div.empty {
            strong { (title) }
            p { (advice) }
            @if let Some((address, label)) = link { a.button href=(address) { (label) } }
        }
    }
}

/// A state or a route, in its colour.
pub fn badge(state: &str) -> Markup {
    html! { span.badge data-state=(state) { (sentence(state)) } }
}

/// `columns` has the class and the title of each.
pub fn table(label: &str, columns: &[(&str, &str)], rows: Markup) -> Markup {
    html! {
        div.scroll role="group" aria-label=(label) {
            table {
                thead { tr { @for (class, title) in columns { th scope="col" class=(class) { (title) } } } }
                tbody { (rows) }
            }
        }
    }
}

/// A bar for a share from 0 to 1.
pub fn meter(share: f64, state: &str) -> Markup {
    html! {
        svg.meter data-state=(state) aria-hidden="true" {
            rect width=(format!("{:.1}%", (share * 100.0).max(0.8))) height="100%" rx="2" {}
        }
    }
}

/// A button that posts to `address`.
pub fn action(address: &str, class: &str, label: &str) -> Markup {
    html! { form method="post" action=(address) data-send { button class=(class) { (label) } } }
}

/// The reply to an action that has worked, with the page to go on to.
pub fn toast(message: &str, then: Option<&str>) -> Reply {
    Ok(Html(
        html! { p.toast data-go=[then] { (sentence(message)) } },
    ))
}

/// Links of which one is the current. Each has its address and its label.
pub fn tabs(class: &str, label: &str, links: &[(String, &str)], current: usize) -> Markup {
    html! {
        nav class=(class) aria-label=(label) {
            @for (at, (address, name)) in links.iter().enumerate() {
                a href=(address) aria-current=[(at == current).then_some("page")] data-stay[class == "switch"] { (name) }
            }
        }
    }
}

/// One page of `all`, counted from 1, and links to its neighbours. Those are `address` with a number added.
pub fn paged<'a, T>(all: &'a [T], page: usize, rows: usize, address: &str) -> (&'a [T], Markup) {
    let last = all.len().div_ceil(rows).max(1);
    let page = page.clamp(1, last);
    let range = (page - 1) * rows..all.len().min(page * rows);
    let link = |label: &str, to: usize| {
        let is_there = (1..=last).contains(&to);
        html! { a.button href=(format!("{address}{}", to.clamp(1, last))) aria-disabled=(!is_there) data-stay { (label) } }
    };
    let pager = html! {
        @if last > 1 {
            footer.pager {
                span { (count(range.start as u64 + 1)) "–" (count(range.end as u64)) " of " (count(all.len() as u64)) }
                (link("Previous", page - 1))
                (link("Next", page + 1))
            }
        }
    };
    (&all[range], pager)
}

/// The start of an address that keeps `kept`, and lacks only the value of `last`.
pub fn address(path: &str, kept: &[(&str, &str)], last: &str) -> String {
    let kept = kept.iter().filter(|(_, value)| !value.is_empty());
    let kept: String = kept
        .map(|(name, value)| format!("{name}={}&", encoded(value)))
        .collect();
    format!("{path}?{kept}{last}=")
}
