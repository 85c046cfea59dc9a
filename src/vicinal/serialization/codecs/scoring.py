"""The codecs of the splitters, which estimators hold as ``cv``."""

from sklearn import model_selection

from vicinal.scoring import HoldOut, RandomFolds, SystematicSplit, VenetianBlinds
from vicinal.serialization.codec import Codec, Field, RepeatedSplitterCodec

_SPLIT_COUNT = Field("split_count", "n_splits")
_K_FOLD = (_SPLIT_COUNT, "shuffle", "random_state")
_REPEATED = (_SPLIT_COUNT, Field("repeat_count", "n_repeats"), "random_state")
_SHUFFLED = (_SPLIT_COUNT, "test_size", "train_size", "random_state")

CODECS = (
    Codec("venetian_blinds", VenetianBlinds, [_SPLIT_COUNT]),
    Codec("random_folds", RandomFolds, _REPEATED),
    Codec("systematic_split", SystematicSplit, ["test_size"]),
    Codec("hold_out", HoldOut, ["test_rows"]),
    Codec("k_fold", model_selection.KFold, _K_FOLD),
    Codec("group_k_fold", model_selection.GroupKFold, _K_FOLD),
    Codec("stratified_k_fold", model_selection.StratifiedKFold, _K_FOLD),
    Codec("stratified_group_k_fold", model_selection.StratifiedGroupKFold, _K_FOLD),
    RepeatedSplitterCodec("repeated_k_fold", model_selection.RepeatedKFold, _REPEATED),
    RepeatedSplitterCodec(
        "repeated_stratified_k_fold", model_selection.RepeatedStratifiedKFold, _REPEATED
    ),
    Codec("shuffle_split", model_selection.ShuffleSplit, _SHUFFLED),
    Codec("group_shuffle_split", model_selection.GroupShuffleSplit, _SHUFFLED),
    Codec("stratified_shuffle_split", model_selection.StratifiedShuffleSplit, _SHUFFLED),
    Codec("leave_one_out", model_selection.LeaveOneOut),
    Codec("leave_one_group_out", model_selection.LeaveOneGroupOut),
    Codec("leave_p_out", model_selection.LeavePOut, [Field("row_count", "p")]),
    Codec(
        "leave_p_groups_out", model_selection.LeavePGroupsOut, [Field("group_count", "n_groups")]
    ),
    Codec("predefined_split", model_selection.PredefinedSplit, [Field("fold_labels", "test_fold")]),
    Codec(
        "time_series_split",
        model_selection.TimeSeriesSplit,
        [_SPLIT_COUNT, "max_train_size", "test_size", "gap"],
    ),
)
