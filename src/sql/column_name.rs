//! The name that PostgreSQL gives a result column that has no alias.

use datafusion::sql::sqlparser::ast::{self, Expr, SelectItem, SetExpr, TrimWhereField};

use super::statement::identifier;
use super::type_name::cast_type;

/// The name of the column that `expr` makes.
pub fn column_name(expr: &Expr) -> String {
    own_name(expr)
        .or_else(|| fallback_name(expr))
        .unwrap_or_else(|| "?column?".into())
}

/// The name of a column or a function, which shows through casts and `ELSE`.
fn own_name(expr: &Expr) -> Option<String> {
    let keyword = match expr {
        Expr::Identifier(name) => return Some(identifier(name)),
        Expr::CompoundIdentifier(parts) => return parts.last().map(identifier),
        Expr::Function(function) => return function.name.0.last()?.as_ident().map(identifier),
        Expr::Nested(expr) | Expr::Cast { expr, .. } | Expr::Collate { expr, .. } => {
            return own_name(expr);
        }
        Expr::Case { else_result, .. } => return own_name(else_result.as_ref()?),
        Expr::Subquery(query) => return first_column(&query.body),
        Expr::Exists { negated: false, .. } => "exists",
        Expr::CompoundFieldAccess { root, access_chain } => {
            let field = access_chain.iter().rev().find_map(|step| match step {
                ast::AccessExpr::Dot(field) => Some(field),
                ast::AccessExpr::Subscript(_) => None,
            });
            return own_name(field.unwrap_or(root));
        }
        Expr::Array(_) => "array",
        Expr::Extract { .. } => "extract",
        Expr::AtTimeZone { .. } => "timezone",
        Expr::Ceil { .. } => "ceil",
        Expr::Floor { .. } => "floor",
        Expr::Overlay { .. } => "overlay",
        Expr::Position { .. } => "position",
        Expr::Substring {
            shorthand: true, ..
        } => "substr",
        Expr::Substring { .. } => "substring",
        Expr::Trim { trim_where, .. } => trim_function(trim_where.as_ref()),
        _ => return None,
    };
    Some(keyword.into())
}

fn fallback_name(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Nested(expr) | Expr::Collate { expr, .. } => fallback_name(expr),
        Expr::Cast { data_type, .. } | Expr::TypedString(ast::TypedString { data_type, .. }) => {
            let (pg_type, _) = cast_type(data_type).ok()?;
            let element = pg_type
                .element()
                .filter(|_| matches!(pg_type, crate::types::PgType::Array(_)));
            Some(element.unwrap_or(pg_type).internal_name())
        }
        Expr::Interval(_) => Some("interval".into()),
        Expr::Case { .. } => Some("case".into()),
        _ => None,
    }
}

fn first_column(body: &SetExpr) -> Option<String> {
    match body {
        SetExpr::Select(select) => match select.projection.first()? {
            SelectItem::UnnamedExpr(expr) => Some(column_name(expr)),
            SelectItem::ExprWithAlias { alias, .. } => Some(identifier(alias)),
            _ => None,
        },
        SetExpr::Query(query) => first_column(&query.body),
        SetExpr::Values(_) => Some("column1".into()),
        SetExpr::SetOperation { left, .. } => first_column(left),
        _ => None,
    }
}

/// The function that `TRIM` stands for.
pub(super) fn trim_function(side: Option<&TrimWhereField>) -> &'static str {
    match side {
        Some(TrimWhereField::Leading) => "ltrim",
        Some(TrimWhereField::Trailing) => "rtrim",
        _ => "btrim",
    }
}
