//! The grammar of roles, privileges and row policies.

use datafusion::sql::sqlparser::tokenizer::Token;
use itertools::Itertools;

use super::access::{
    AccessStatement, PolicyDef, PolicyStatement, RoleChange, RoleName, RoleOption, Securable,
};
use super::words::{Words, syntax_error};
use crate::types::{Privilege, Result, SqlState, unsupported};

/// The statement that starts here, if one does.
pub(super) fn access(words: &mut Words) -> Result<Option<AccessStatement>> {
    let is_user = words.at("CREATE USER");
    Ok(Some(
        if words.take_any(&["CREATE ROLE", "CREATE USER", "CREATE GROUP"]) {
            create_role(words, is_user)?
        } else if words.take_any(&["ALTER ROLE", "ALTER USER"]) {
            AccessStatement::AlterRole(role(words)?, role_change(words)?)
        } else if words.take_any(&["DROP ROLE", "DROP USER", "DROP GROUP"]) {
            AccessStatement::DropRoles {
                if_exists: words.take("IF EXISTS"),
                names: words.several(Words::name)?,
            }
        } else if words.at("GRANT") || words.at("REVOKE") {
            grant(words, None)?
        } else if words.take("ALTER DEFAULT PRIVILEGES") {
            let (mut roles, mut schemas) = (Vec::new(), Vec::new());
            while !words.at("GRANT") && !words.at("REVOKE") {
                if words.take_any(&["FOR ROLE", "FOR USER"]) {
                    roles.extend(words.several(role)?);
                } else {
                    words.expect("IN SCHEMA")?;
                    schemas.extend(words.several(Words::name)?);
                }
            }
            grant(words, Some(Securable::NewRelations(roles, schemas)))?
        } else if words.take("REASSIGN OWNED BY") {
            let roles = words.several(role)?;
            words.expect("TO")?;
            AccessStatement::ReassignOwned(roles, role(words)?)
        } else if words.take("DROP OWNED BY") {
            AccessStatement::DropOwned {
                roles: words.several(role)?,
                cascade: !words.take("RESTRICT") && words.take("CASCADE"),
            }
        } else if words.take("CREATE POLICY") {
            on_policy(words, create_policy)?
        } else if words.take("ALTER POLICY") {
            on_policy(words, |words| match words.take("RENAME TO") {
                true => words.name().map(PolicyStatement::Rename),
                false => policy(words).map(PolicyStatement::Alter),
            })?
        } else if words.take("DROP POLICY") {
            let if_exists = words.take("IF EXISTS");
            on_policy(words, |words| {
                // Nothing depends on a policy.
                words.take_any(&["CASCADE", "RESTRICT"]);
                Ok(PolicyStatement::Drop { if_exists })
            })?
        } else {
            return Ok(None);
        },
    ))
}

pub(super) fn role(words: &mut Words) -> Result<RoleName> {
    Ok(if words.take_any(&["CURRENT_USER", "CURRENT_ROLE"]) {
        RoleName::Current
    } else if words.take("SESSION_USER") {
        RoleName::Session
    } else {
        match words.name()? {
            name if name == "public" => RoleName::Public,
            name => RoleName::Named(name),
        }
    })
}

fn create_role(words: &mut Words, is_user: bool) -> Result<AccessStatement> {
    let (name, mut groups) = (words.name()?, Vec::new());
    let mut options = role_options(words)?;
    if words.take_any(&["IN ROLE", "IN GROUP"]) {
        groups = words.several(role)?;
        options.extend(role_options(words)?);
    }
    options.insert(0, RoleOption::Login(is_user));
    Ok(AccessStatement::CreateRole {
        name,
        options,
        groups,
    })
}

fn role_options(words: &mut Words) -> Result<Vec<RoleOption>> {
    type Flag = fn(bool) -> RoleOption;
    let flags: [(&str, Flag); 4] = [
        ("SUPERUSER", RoleOption::Superuser),
        ("LOGIN", RoleOption::Login),
        ("INHERIT", RoleOption::Inherit),
        ("BYPASSRLS", RoleOption::BypassPolicies),
    ];
    let mut options = Vec::new();
    words.take("WITH");
    loop {
        while words.take_any(&["NOCREATEDB", "NOCREATEROLE", "NOREPLICATION"]) {}
        let refused = ["CREATEDB", "CREATEROLE", "REPLICATION", "ROLE", "ADMIN"];
        words.refuse("a role WITH", &refused)?;
        let flag = flags.iter().find_map(|(word, option)| {
            let is_on = words.take(word);
            (is_on || words.take(&format!("NO{word}"))).then(|| option(is_on))
        });
        options.push(if let Some(flag) = flag {
            flag
        } else if words.take_any(&["PASSWORD", "ENCRYPTED PASSWORD"]) {
            RoleOption::Password((!words.take("NULL")).then(|| words.string()).transpose()?)
        } else if words.take("VALID UNTIL") {
            RoleOption::ValidUntil(words.string()?)
        } else if words.take("CONNECTION LIMIT") {
            let is_negative = words.0.consume_token(&Token::Minus);
            let count = words.0.parse_literal_uint().map_err(syntax_error)?;
            RoleOption::ConnectionLimit(match (is_negative, i32::try_from(count)) {
                (true, Ok(1)) => None,
                (false, Ok(count)) => Some(count as u32),
                _ => {
                    return Err(SqlState::INVALID_PARAMETER_VALUE.error("invalid connection limit"));
                }
            })
        } else {
            break;
        });
    }
    match options.iter().map(std::mem::discriminant).all_unique() {
        true => Ok(options),
        false => Err(SqlState::SYNTAX_ERROR.error("conflicting or redundant options")),
    }
}

fn role_change(words: &mut Words) -> Result<RoleChange> {
    let setting = |words: &mut Words| {
        let mut name = words.name()?;
        while words.0.consume_token(&Token::Period) {
            name = format!("{name}.{}", words.name()?);
        }
        Result::<_>::Ok(name)
    };
    words.refuse("ALTER ROLE", &["IN DATABASE"])?;
    Ok(if words.take("RENAME TO") {
        RoleChange::Rename(words.name()?)
    } else if words.take("RESET ALL") {
        RoleChange::ResetAll
    } else if words.take("RESET") {
        RoleChange::Set(setting(words)?, Vec::new())
    } else if words.take("SET") {
        let name = setting(words)?;
        if !words.take("TO") {
            words.token(Token::Eq)?;
        }
        match words.take("DEFAULT") {
            true => RoleChange::Set(name, Vec::new()),
            false => RoleChange::Set(name, words.several(Words::value)?),
        }
    } else {
        RoleChange::Options(role_options(words)?)
    })
}

/// `GRANT` or `REVOKE`. `future` is what `ALTER DEFAULT PRIVILEGES` has said before it.
fn grant(words: &mut Words, future: Option<Securable>) -> Result<AccessStatement> {
    let is_grant = words.take("GRANT");
    if !is_grant {
        words.expect("REVOKE")?;
        words.refuse("REVOKE", &["GRANT OPTION", "ADMIN OPTION"])?;
    }
    let names = match words.take_any(&["ALL PRIVILEGES", "ALL"]) {
        true => None,
        false => Some(words.several(Words::name)?),
    };
    if words.at_token(&Token::LParen) {
        return Err(unsupported("a privilege on columns").hint("Grant it on a view of them."));
    }
    let grantees = |words: &mut Words| {
        words.expect(if is_grant { "TO" } else { "FROM" })?;
        let roles = words.several(role)?;
        words.refuse(
            "GRANT",
            &["WITH GRANT OPTION", "WITH ADMIN", "WITH", "GRANTED BY"],
        )?;
        // With no grant options, no privilege depends on another.
        let _ = is_grant || words.take_any(&["CASCADE", "RESTRICT"]);
        Result::<_>::Ok(roles)
    };
    if let Some(groups) = names
        .as_ref()
        .filter(|_| future.is_none() && !words.at("ON"))
    {
        return Ok(AccessStatement::Membership {
            is_grant,
            groups: groups.iter().cloned().map(RoleName::Named).collect(),
            members: grantees(words)?,
        });
    }
    words.expect("ON")?;
    let privilege = |name: &String| {
        Privilege::named(name).ok_or_else(|| {
            SqlState::SYNTAX_ERROR.error(format!("unrecognized privilege type \"{name}\""))
        })
    };
    Ok(AccessStatement::Privileges {
        is_grant,
        on: match future {
            Some(future) if words.take("TABLES") => future,
            Some(_) => return Err(unsupported("a default privilege on anything but TABLES")),
            None => securable(words)?,
        },
        privileges: names
            .map(|all| all.iter().map(privilege).collect())
            .transpose()?,
        roles: grantees(words)?,
    })
}

fn securable(words: &mut Words) -> Result<Securable> {
    if words.take("ALL TABLES IN SCHEMA") {
        return words.several(Words::name).map(Securable::RelationsIn);
    } else if words.take("SCHEMA") {
        return words.several(Words::name).map(Securable::Schemas);
    } else if words.take("DATABASE") {
        return words.several(Words::name).map(Securable::Databases);
    }
    words.refuse(
        "GRANT",
        &["ALL SEQUENCES", "ALL FUNCTIONS", "SEQUENCE", "FUNCTION"],
    )?;
    words.take("TABLE");
    words.several(Words::relation).map(Securable::Relations)
}

fn on_policy(
    words: &mut Words,
    statement: impl FnOnce(&mut Words) -> Result<PolicyStatement>,
) -> Result<AccessStatement> {
    let name = words.name()?;
    words.expect("ON")?;
    Ok(AccessStatement::Policy {
        name,
        table: words.relation()?,
        statement: statement(words)?,
    })
}

fn create_policy(words: &mut Words) -> Result<PolicyStatement> {
    use Privilege::{Delete, Insert, Select, Update};
    let is_permissive = words.take("AS PERMISSIVE") || !words.take("AS RESTRICTIVE");
    let mut commands = [Select, Insert, Update, Delete].into_iter();
    let command = match words.take("FOR ALL") {
        true => None,
        false => commands.find(|command| words.take(&format!("FOR {}", command.name()))),
    };
    Ok(PolicyStatement::Create {
        is_permissive,
        command,
        definition: policy(words)?,
    })
}

fn policy(words: &mut Words) -> Result<PolicyDef> {
    let condition = |words: &mut Words, lead: &str| {
        if !words.take(lead) {
            return Ok(None);
        }
        words.token(Token::LParen)?;
        let (_, text) = words.with_text(Words::expr)?;
        words.token(Token::RParen).map(|()| Some(text))
    };
    Ok(PolicyDef {
        roles: words.take("TO").then(|| words.several(role)).transpose()?,
        using: condition(words, "USING")?,
        check: condition(words, "WITH CHECK")?,
    })
}
