//! Expressions as `EXPLAIN` shows them.

use super::Scalar;
use crate::expr::tree::{Comparison, Expr, Op};

impl Scalar {
    /// This expression as text, given the name of each column.
    pub(in crate::sql) fn describe(&self, names: &[&str]) -> String {
        describe(&self.expr, names, false)
    }
}

fn describe(expr: &Expr, names: &[&str], is_operand: bool) -> String {
    let (op, operands) = match expr {
        Expr::Literal(literal) => return literal.value.to_string(),
        Expr::Field(position) => return names[*position].to_owned(),
        Expr::Apply(op, operands) => (op, operands),
    };
    let list = |separator: &str, is_operand| {
        operands
            .iter()
            .map(|operand| describe(operand, names, is_operand))
            .collect::<Vec<_>>()
            .join(separator)
    };
    let infix = |symbol: &str| match list(&format!(" {symbol} "), true) {
        text if is_operand => format!("({text})"),
        text => text,
    };
    let name = match op {
        Op::And => return infix("AND"),
        Op::Or => return infix("OR"),
        Op::Same => return infix("IS NOT DISTINCT FROM"),
        Op::Compare(comparison) => return infix(symbol(*comparison)),
        Op::In(set) => {
            let items: Vec<_> = set.items().map(|item| item.to_string()).collect();
            return format!("IN({}; {})", list(", ", false), items.join(", "));
        }
        Op::Extension(extension) => match extension.name().split_once(" AS ") {
            Some((symbol, _)) if symbol.len() == 1 => return infix(symbol),
            Some((name, data_type)) => return format!("{name}({} AS {data_type})", list(", ", false)),
            None => extension.name(),
        },
        Op::Call(function) => function.name,
        Op::Not => "NOT",
        Op::Is(true) => "IS_TRUE",
        Op::Is(false) => "IS_FALSE",
        Op::IsNull => "IS_NULL",
        Op::Like(_) | Op::LikeComputed { .. } => "LIKE",
        Op::Regexp(_) => "REGEXP",
        Op::Case | Op::CaseOf => "CASE",
        Op::Coalesce => "COALESCE",
        Op::NullIf => "NULLIF",
        Op::Extreme(order) if order.is_gt() => "GREATEST",
        Op::Extreme(_) => "LEAST",
        Op::Cast(_) => "CAST",
        Op::Between { .. } | Op::Arithmetic(_) | Op::Path(_) => "EXPRESSION",
    };
    format!("{name}({})", list(", ", false))
}

fn symbol(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Equal => "=",
        Comparison::NotEqual => "<>",
        Comparison::Less => "<",
        Comparison::LessOrEqual => "<=",
        Comparison::Greater => ">",
        Comparison::GreaterOrEqual => ">=",
    }
}
