//! Jobs, with their progress.

use itertools::Itertools;
use maud::{Markup, html};
use serde::Deserialize;

use super::activity::operations;
use super::format::{NONE, ago, cube_address, duration, elapsed, sentence};
use super::layout::Reply;
use super::login::Visitor;
use super::parts::{PAGE_ROWS, action, address, badge, card, empty, paged, table, tabs, toast};
use crate::http::failure::Failure;
use crate::http::input::{Asked, Named};
use crate::http::records::Job;
use crate::types::unsupported;

const STATES: [(&str, &str); 4] = [
    ("", "All"),
    ("running", "Running"),
    ("queued", "Queued"),
    ("failed", "Failed"),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    state: String,
    page: usize,
}

pub fn is_unfinished(job: &Job) -> bool {
    ["queued", "running"].contains(&job.state.as_str())
}

pub async fn act(Visitor(user): Visitor, Named((id, action)): Named<(u64, String)>) -> Reply {
    let job = match action.as_str() {
        "cancel" => user.session()?.cancel(id).await?,
        "retry" => user.session()?.retry(id).await?,
        _ => return Err(Failure::missing(unsupported("this action")).into()),
    };
    toast(&format!("job {id}: {}", job.state), None)
}

pub async fn page(Visitor(user): Visitor, Asked(wanted): Asked<Wanted>) -> Reply {
    let state = STATES
        .iter()
        .position(|(state, _)| *state == wanted.state)
        .unwrap_or(0);
    let jobs = user.session()?.jobs("", STATES[state].0).await?;
    let jobs = jobs
        .iter()
        .sorted_by_key(|job| (job.state != "running", !is_unfinished(job)))
        .collect_vec();
    let here = address("/operations/jobs", &[("state", STATES[state].0)], "page");
    let (shown, pager) = paged(&jobs, wanted.page, PAGE_ROWS, &here);
    let states = STATES.map(|(state, label)| (format!("/operations/jobs?state={state}"), label));
    let content = card(
        "jobs",
        "Jobs",
        tabs("switch", "State", &states, state),
        html! {
            @if !jobs.is_empty() { (job_list(shown)) (pager) }
            @else if state > 0 { (empty(&format!("No {} jobs", STATES[state].0), "Any that come will appear here.", None)) }
            @else { (empty("No jobs yet", "Builds, merges and other upkeep appear here, with their progress.", Some(("/cubes", "See the cubes")))) }
        },
    );
    operations(
        &user,
        1,
        if jobs.iter().any(|job| is_unfinished(job)) {
            1
        } else {
            3
        },
        content,
    )
}

pub fn job_list(jobs: &[&Job]) -> Markup {
    let columns = [
        ("number minor", "No."),
        ("grow", "Job"),
        ("", "State"),
        ("number minor", "Time"),
        ("number minor", "Submitted"),
        ("unseen", "Action"),
    ];
    let rows = html! {
        @for job in jobs {
            @let here = format!("/operations/jobs/{}", job.job_id);
            @let time = job.started_at.as_ref().and_then(|start| elapsed(start, job.finished_at.as_deref()));
            tr id=(here) {
                td.number.minor.note { (job.job_id) }
                td.grow {
                    @match job.kind.as_str() {
                        "drop" => "Drop segments of ",
                        "retention" => "Drop old segments of ",
                        "expire" => "Expire rows of ",
                        kind => { (sentence(kind)) " " },
                    }
                    @if let Some(cube) = &job.cube_name { a.title href=(cube_address(cube)) { (cube) } }
                    @if let Some(table) = &job.table_name { strong { (table) } }
                    @if job.state == "running" { progress value=(job.progress) aria-label="Progress" {} }
                    p.note { (sentence(&job.message)) }
                }
                td { (badge(&job.state)) }
                td.number.minor { (time.map_or(NONE.into(), duration)) }
                td.number.minor.note { (ago(job.submitted_at.as_deref())) }
                td.last {
                    @if is_unfinished(job) { (action(&format!("{here}/cancel"), "", "Cancel")) }
                    @else if job.state != "succeeded" { (action(&format!("{here}/retry"), "", "Retry")) }
                }
            }
        }
    };
    table("Jobs", &columns, rows)
}
