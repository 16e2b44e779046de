//! From an object's oid to its name and back, for `regclass` and its kin.

use super::class::Class;
use super::inventory::Inventory;
use super::types::functions;
use crate::catalog::Oid;
use crate::exec::Context;
use crate::sql::statement::{parse_name, parse_type};
use crate::sql::{pg_type, quote_ident};
use crate::types::{Error, PgType, Reg, Result, SqlState};

pub struct Names<'a> {
    pub context: &'a Context,
    pub all: &'a Inventory,
}

impl Names<'_> {
    /// Whether the relation's bare name stands for it.
    pub fn is_visible(&self, class: &Class) -> bool {
        self.relation(None, &class.name) == Some(class.oid)
    }

    /// A relation's name, with its schema if it needs that.
    pub fn of_class(&self, class: &Class) -> String {
        match self.is_visible(class) {
            true => quote_ident(&class.name).into(),
            false => format!(
                "{}.{}",
                quote_ident(self.all.schema_of(class)),
                quote_ident(&class.name)
            ),
        }
    }

    pub fn name(&self, kind: Reg, oid: u32) -> Option<String> {
        match kind {
            Reg::Class => self.all.classes.get(&oid).map(|class| self.of_class(class)),
            Reg::Type => PgType::from_oid(oid).map(|pg_type| pg_type.to_string()),
            Reg::Proc => functions()
                .find(|function| function.0 == oid)
                .map(|function| function.1),
            Reg::Namespace => self
                .all
                .schemas
                .get(&oid)
                .map(|(name, _)| quote_ident(name).into()),
            Reg::Role => self
                .all
                .roles
                .get(&Oid(oid))
                .map(|role| quote_ident(&role.name).into()),
        }
    }

    /// The oid that `text` is, or that of the object which it names.
    pub fn find(&self, kind: Reg, text: &str) -> Result<Option<u32>> {
        if let Ok(oid) = text.parse() {
            return Ok(Some(oid));
        }
        if kind == Reg::Type {
            return Ok(pg_type(&parse_type(text)?).ok().map(PgType::oid));
        }
        let name = parse_name(text)?;
        Ok(match kind {
            Reg::Class => self.relation(name.schema.as_deref(), &name.name),
            Reg::Proc => functions()
                .find(|function| function.1 == name.name)
                .map(|function| function.0),
            Reg::Namespace => self.schema(&name.name),
            _ => self
                .context
                .snapshot
                .role(&name.name)
                .map(|role| role.oid.0),
        })
    }

    pub fn schema(&self, name: &str) -> Option<u32> {
        let found = self.all.schemas.iter().find(|(_, schema)| schema.0 == name);
        found
            .map(|(oid, _)| *oid)
            .or(self.context.schema(name).map(|schema| schema.oid.0))
    }

    fn relation(&self, schema: Option<&str>, name: &str) -> Option<u32> {
        let built_in = self
            .context
            .find_built_in(schema, name)
            .map(|view| view.oid);
        let own = || {
            self.context
                .find(schema, name)
                .map(|relation| relation.oid().0)
        };
        let index = || {
            let is_searched = |oid| match schema {
                Some(schema) => self.schema(schema) == Some(oid),
                None => self
                    .context
                    .searched_schemas()
                    .any(|searched| searched.oid.0 == oid),
            };
            let mut classes = self.all.classes.values();
            classes
                .find(|class| class.name == name && is_searched(class.schema))
                .map(|class| class.oid)
        };
        built_in.or_else(own).or_else(index)
    }
}

pub fn missing(kind: Reg, name: &str) -> Error {
    let (state, noun) = match kind {
        Reg::Class => (SqlState::UNDEFINED_TABLE, "relation"),
        Reg::Type => (SqlState::UNDEFINED_OBJECT, "type"),
        Reg::Proc => (SqlState::UNDEFINED_FUNCTION, "function"),
        Reg::Namespace => (SqlState::INVALID_SCHEMA_NAME, "schema"),
        Reg::Role => (SqlState::UNDEFINED_OBJECT, "role"),
    };
    state.error(format!("{noun} \"{name}\" does not exist"))
}
