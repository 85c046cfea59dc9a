"""Quality control of calibrations: control charts, comparisons and acceptance tests."""

from vicinal.quality.acceptance import Acceptance, TargetAcceptance, assess_validation
from vicinal.quality.comparison import Comparison, compare_calibrations
from vicinal.quality.control_charts import Action, ControlChart
from vicinal.quality.control_rules import ControlRule
from vicinal.quality.monitoring import Monitoring, monitor_calibration

__all__ = [
    "Acceptance",
    "Action",
    "Comparison",
    "ControlChart",
    "ControlRule",
    "Monitoring",
    "TargetAcceptance",
    "assess_validation",
    "compare_calibrations",
    "monitor_calibration",
]
