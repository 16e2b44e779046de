//! What a parsed statement is made of. Names held as strings are already folded.

use datafusion::sql::sqlparser::ast;

use super::{
    AccessStatement, ColumnDef, Command, Copy, Definition, JobStatement, RelationName,
    ShippingStatement, StreamStatement, parse,
};
use crate::types::{Result, unsupported};

/// One statement.
#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    /// What `sqlparser` reads as PostgreSQL does.
    Standard(Box<ast::Statement>),
    /// An `INSERT` with its first rows, and the others as `VALUES` queries that are yet to be parsed.
    LongInsert(Box<ast::Statement>, Vec<String>),
    Access(Box<AccessStatement>),
    Define(Box<Definition>),
    Command(Command),
    Copy(Copy),
    CreateExternalTable(CreateExternalTable),
    RefreshTable(RelationName),
    CreateCube(Box<CreateCube>),
    AlterCube {
        name: String,
        change: Box<Alteration>,
        force: bool,
    },
    Job(JobStatement),
    Stream(StreamStatement),
    Shipping(ShippingStatement),
    DropCube {
        name: String,
        if_exists: bool,
        force: bool,
    },
    ShowCreateCube {
        name: String,
    },
    ExplainCube(Box<ast::Query>),
    ExplainCreateCube(Box<CreateCube>),
    RecommendCubes,
    Analyze(Analysis),
}

/// `ANALYZE [VERBOSE] [table [(column, ...)], ...]`. An empty list stands for all.
#[derive(Clone, Debug, PartialEq)]
pub struct Analysis {
    pub tables: Vec<(RelationName, Vec<String>)>,
    pub verbose: bool,
}

/// `CREATE EXTERNAL TABLE name [(column, ...)] STORED AS format LOCATION '...' [WITH (...)]`.
#[derive(Clone, Debug, PartialEq)]
pub struct CreateExternalTable {
    pub name: RelationName,
    pub if_not_exists: bool,
    /// None means those of the files.
    pub columns: Vec<ColumnDef>,
    /// The columns whose values are in the names of folders.
    pub partitions: Vec<ColumnDef>,
    /// In lower case.
    pub format: String,
    pub location: String,
    /// Lower-case keys, each once, and unquoted values.
    pub options: Vec<(String, String)>,
}

/// `CREATE CUBE`. It displays as a statement that parses back to it.
#[derive(Clone, Debug, PartialEq)]
pub struct CreateCube {
    pub name: String,
    pub if_not_exists: bool,
    pub fact: CubeTable,
    pub joins: Vec<CubeJoin>,
    pub filter: Option<ast::Expr>,
    pub dimensions: Vec<NamedExpr>,
    pub derived: Vec<ast::Expr>,
    pub measures: Vec<NamedExpr>,
    pub groups: Vec<AggregationGroup>,
    pub segment_by: Option<ast::Expr>,
    /// Lower-case keys, each once, and unquoted values.
    pub options: Vec<(String, String)>,
}

impl CreateCube {
    /// The text to store, unless printing would change its meaning.
    pub fn stored_text(&self) -> Result<String> {
        let text = self.to_string();
        match parse(&text).as_deref() {
            Ok([Statement::CreateCube(again)]) if **again == *self => Ok(text),
            _ => Err(unsupported("a spelling in this cube's definition")
                .detail(format!("It would be stored as: {text}"))
                .hint("Put brackets around the operands of its signs and operators.")),
        }
    }

    /// The fact table, then each join's lookup.
    pub fn tables(&self) -> impl Iterator<Item = &CubeTable> {
        std::iter::once(&self.fact).chain(self.joins.iter().map(|join| &join.lookup))
    }

    /// Every expression but those in aggregation groups.
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut ast::Expr> {
        let named = self.dimensions.iter_mut().chain(&mut self.measures);
        (self.joins.iter_mut().map(|join| &mut join.on))
            .chain(&mut self.filter)
            .chain(named.map(|named| &mut named.expr))
            .chain(&mut self.derived)
            .chain(&mut self.segment_by)
    }
}

/// What `ALTER CUBE` does to a definition. What it drops is given by name or as an expression.
#[derive(Clone, Debug, PartialEq)]
pub enum Alteration {
    AddDimension(NamedExpr),
    DropDimension(ast::Expr),
    AddMeasure(NamedExpr),
    DropMeasure(ast::Expr),
    AddGroup(AggregationGroup),
    Set(Vec<(String, String)>),
    Enable(bool),
    Rename(String),
}

/// A cube's fact table or one of its lookups.
#[derive(Clone, Debug, PartialEq)]
pub struct CubeTable {
    pub table: RelationName,
    pub alias: Option<String>,
}

impl CubeTable {
    /// What the cube's expressions call it.
    pub fn label(&self) -> &str {
        self.alias.as_ref().unwrap_or(&self.table.name)
    }
}

/// `[INNER | LEFT] JOIN lookup ON condition`.
#[derive(Clone, Debug, PartialEq)]
pub struct CubeJoin {
    pub lookup: CubeTable,
    pub left: bool,
    pub on: ast::Expr,
}

/// `expression [AS name]`.
#[derive(Clone, Debug, PartialEq)]
pub struct NamedExpr {
    pub expr: ast::Expr,
    pub name: Option<String>,
}

/// The rules that pick cuboids among some of a cube's dimensions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AggregationGroup {
    pub includes: Vec<ast::Expr>,
    pub mandatory: Vec<ast::Expr>,
    pub hierarchies: Vec<Vec<ast::Expr>>,
    pub joints: Vec<Vec<ast::Expr>>,
    pub max_dimensions: Option<usize>,
}

impl AggregationGroup {
    pub fn lists_mut(&mut self) -> impl Iterator<Item = &mut Vec<ast::Expr>> {
        let rules = self.hierarchies.iter_mut().chain(&mut self.joints);
        [&mut self.includes, &mut self.mandatory]
            .into_iter()
            .chain(rules)
    }
}
