//! Short jobs as a user of flott would write them.
