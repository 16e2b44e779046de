//! The statements behind the API's calls and the console's buttons.

use itertools::Itertools;

use super::caller::Caller;
use super::records::Job;
use crate::exec::Prepared;
use crate::sql::quote_literal;
use crate::sql::statement::quote;
use crate::types::{Result, SqlState};

/// The start and the end of a range of time.
pub type Bounds<'a> = Option<(&'a str, &'a str)>;

fn range_clause(prefix: &str, range: Bounds) -> String {
    range.map_or_else(String::new, |(from, to)| {
        let [from, to] = [Some(from), Some(to)].map(quote_literal);
        format!("{prefix} FROM {from} TO {to}")
    })
}

impl Caller {
    /// Runs statements that create or alter one cube, and returns its name.
    pub async fn define(&mut self, sql: &str) -> Result<String> {
        let statements = self.parse(sql)?;
        let name = statements
            .iter()
            .map(Prepared::defined_cube)
            .all_equal_value();
        let name = name.ok().flatten().map(str::to_owned).ok_or_else(|| {
            SqlState::SYNTAX_ERROR
                .error("expected CREATE CUBE or ALTER CUBE statements of one cube")
        })?;
        self.run(sql).await.map(|()| name)
    }

    pub async fn build(&mut self, cube: &str, range: Bounds<'_>, force: bool) -> Result<Job> {
        let (range, force) = (
            range_clause("SEGMENT", range),
            if force { "FORCE" } else { "" },
        );
        self.in_background(&format!("BUILD CUBE {} {range} {force}", quote(cube)))
            .await
    }

    pub async fn optimize(&mut self, cube: &str) -> Result<Job> {
        self.in_background(&format!("OPTIMIZE CUBE {}", quote(cube)))
            .await
    }

    /// Waits for the merge, and returns what it did.
    pub async fn merge(&mut self, cube: &str, range: Bounds<'_>) -> Result<String> {
        let sql = format!(
            "ALTER CUBE {} MERGE SEGMENTS {}",
            quote(cube),
            range_clause("", range)
        );
        self.run(&sql).await?;
        Ok(self.notices().pop().unwrap_or_default())
    }

    pub async fn drop_cube(&mut self, cube: &str) -> Result<()> {
        self.run(&format!("DROP CUBE {}", quote(cube))).await
    }

    pub async fn cancel(&mut self, job: u64) -> Result<Job> {
        self.run(&format!("CANCEL JOB {job}")).await?;
        self.job(&job.to_string()).await
    }

    pub async fn retry(&mut self, job: u64) -> Result<Job> {
        self.run(&format!("RETRY JOB {job}")).await?;
        self.job(&job.to_string()).await
    }

    async fn in_background(&mut self, sql: &str) -> Result<Job> {
        let id = self.value(&format!("{sql} IN BACKGROUND")).await?;
        self.job(&id).await
    }
}
