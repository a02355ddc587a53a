"""The codes of the reports: the standard's wherever one exists, and a private scheme for the rest."""

from highdicom.coding_schemes import CodingSchemeIdentificationItem
from highdicom.sr import CodedConcept
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from ai_core.findings.analysis import Analysis, Plaque, Status
from ai_core.findings.plaque import Feature
from ai_core.findings.quality import Rating
from ai_core.findings.segments import Dominance, Segment
from reporting import wording
from reporting.dicom.identity import PRODUCT

PRIVATE_SCHEME = "99CCTANODE"


def private_scheme() -> CodingSchemeIdentificationItem:
    return CodingSchemeIdentificationItem(PRIVATE_SCHEME, name=f"{PRODUCT} codes", responsible_organization=PRODUCT)


def private(value: str, meaning: str) -> Code:
    return Code(value, PRIVATE_SCHEME, meaning)


TITLE = codes.DCM.ImagingMeasurementReport
PROCEDURE = codes.LN.CTUnspecifiedBodyRegion  # the CCTA code is outside TID 1500's value set
LANGUAGE = CodedConcept("en-US", "RFC5646", "English (United States)")
QUALITATIVE_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
FINDING_SITE = Code("363698007", "SCT", "Finding Site")
SITE_MODIFIER = Code("106233006", "SCT", "Topographical modifier")
MORPHOLOGY = Code("116676008", "SCT", "Associated Morphology")
STENTED = Code("386138005", "SCT", "Stented")
STENT, GRAFT, CALCIUM = codes.SCT.Stent, codes.SCT.CoronaryArteryGraft, codes.SCT.PathologicCalcification
HIGH_RISK = codes.DCM.VulnerablePlaque
NOT_EVALUATED = codes.SCT.NotEvaluated
QUALITY = codes.DCM.OverallStudyQuality

ASSESSMENT = codes.DCM.CoronaryArteryDiseaseAssessment
STENOSIS_MODIFIER = codes.DCM.CoronaryArteryDiseaseStenosisAssessmentModifier
MODIFIER = Code("130721", "DCM", "Coronary Artery Disease Assessment Modifier")  # misspelt in pydicom

CAD_RADS_TEXT = private("CADRADS", "CAD-RADS 2.0")
PLAQUE_GRADE = private("PLAQUEGRADE", "CAD-RADS plaque burden")
DOMINANCE = private("DOMINANCE", "Coronary dominance")
SEGMENT_NUMBER = private("SCCTSEGMENT", "SCCT segment number")
SEGMENT_STATUS = private("STATUS", "Segment status")
FEATURE = private("FEATURE", "High-risk plaque feature")
STENT_LUMEN = private("STENTLUMEN", "Lumen in the stent")
NO_CALCIUM_SCORE = private("NOAGATSTON", "Why there is no calcium score")
UNBOXED = private("UNBOXED", "Measurements without an image region")
NOTICE = private("NOTICE", "Notice")
RUN = private("RUN", "Run")

CATEGORIES = {
    "0": codes.DCM._0DocumentedAbsenceOfCAD,
    "1": codes.DCM._1MinimalNonObstructiveCAD,
    "2": codes.DCM._2MildNonObstructiveCAD,
    "3": codes.DCM._3ModerateStenosis,
    "4A": codes.DCM._4SevereStenosis,
    "4B": codes.DCM._4SevereStenosis,
    "5": codes.DCM._5TotalCoronaryOcclusion,
    "N": codes.DCM.NNonDiagnosticStudy,
}
STENOSIS_MODIFIERS = {"4A": codes.DCM._4ASevereStenosis, "4B": codes.DCM._4BSevereStenosis}
MODIFIERS = {
    "N": codes.DCM.NNonDiagnosticSegments,
    "HRP": private("HRP", "HRP - high-risk plaque"),  # DICOM has codes for CAD-RADS 1 only
    "S": codes.DCM.SStent,
    "G": codes.DCM.GGraft,
}
PLAQUE_GRADES = {
    grade: private(f"P{grade}", f"P{grade} - {amount} amount of plaque")
    for grade, amount in wording.PLAQUE_GRADES.items()
}

STATUSES = {
    Status.GRADED: private("GRADED", "Graded"),
    Status.NON_DIAGNOSTIC: codes.RADLEX.NonDiagnosticQuality,
    Status.TOO_SMALL: private("TOOSMALL", "Too small to grade"),
    Status.ABSENT: private("ABSENT", "Absent, as normal anatomy allows"),
    Status.NOT_FOUND: codes.DCM.NotVisualized,
}
PLAQUES = {
    Plaque.NON_CALCIFIED: codes.SCT.NonCalcified,
    Plaque.MIXED: codes.SCT.Mixed,
    Plaque.CALCIFIED: codes.SCT.PathologicCalcification,
}
FEATURES = {
    Feature.LOW_ATTENUATION: private("LOWATTENUATION", "Low attenuation"),
    Feature.POSITIVE_REMODELLING: private("REMODELLING", "Positive remodelling"),
    Feature.SPOTTY_CALCIUM: private("SPOTTY", "Spotty calcium"),
}
STENT_LUMENS = {True: codes.RADLEX.DiagnosticQuality, False: codes.RADLEX.NonDiagnosticQuality}  # by readability
RATINGS = {
    Rating.GOOD: codes.DCM.GoodImageQuality,
    Rating.LIMITED: codes.RADLEX.LimitedQuality,
    Rating.POOR: codes.DCM.PoorImageQuality,
}
ARTERIES = {
    "LM": codes.SCT.LeftMainCoronaryArtery,
    "LAD": codes.SCT.LeftAnteriorDescendingCoronaryArtery,
    "LCx": codes.SCT.CircumflexCoronaryArtery,
    "RCA": codes.SCT.RightCoronaryArtery,
}
DOMINANCES = {
    Dominance.RIGHT: codes.SCT.RightCoronaryDominance,
    Dominance.LEFT: codes.SCT.LeftCoronaryDominance,
    Dominance.BALANCED: codes.SCT.BalancedCoronaryDominance,
}
SITES = {
    Segment.P_RCA: codes.SCT.ProximalRightCoronaryArtery,
    Segment.M_RCA: codes.SCT.MidRightCoronaryArtery,
    Segment.D_RCA: codes.SCT.DistalRightCoronaryArtery,
    Segment.R_PDA: codes.SCT.PosteriorDescendingRightCoronaryArtery,
    Segment.LM: codes.SCT.LeftMainCoronaryArtery,
    Segment.P_LAD: codes.SCT.ProximalLeftAnteriorDescendingCoronaryArtery,
    Segment.M_LAD: codes.SCT.MidLeftAnteriorDescendingCoronaryArtery,
    Segment.D_LAD: codes.SCT.DistalLeftAnteriorDescendingCoronaryArtery,
    Segment.D1: codes.SCT._1stDiagonalCoronaryArtery,
    Segment.D2: codes.SCT._2ndDiagonalCoronaryArtery,
    Segment.P_LCX: codes.SCT.ProximalCircumflexCoronaryArtery,
    Segment.OM1: codes.SCT._1stMarginalCoronaryArtery,
    Segment.D_LCX: codes.SCT.DistalCircumflexCoronaryArtery,  # no code covers both the mid and the distal LCx
    Segment.OM2: codes.SCT._2ndMarginalCoronaryArtery,
    Segment.L_PDA: codes.SCT.LeftPosteriorDescendingCircumflexCoronaryArtery,
    Segment.R_PLB: codes.SCT.PosterolateralBranchOfRightCoronaryArtery,
    Segment.RAMUS: codes.SCT.IntermediateArteryRamus,
    Segment.L_PLB: codes.SCT.LeftPosterolateralCircumflexCoronaryArtery,
}


def category(analysis: Analysis) -> Code:
    code = CATEGORIES[analysis.cad_rads.category]
    if wording.meaning(analysis) == wording.NOTHING_DETECTED:
        # Viewers print the meaning, and the standard's "documented absence of CAD" claims more than is known.
        return code._replace(meaning=f"0 - {wording.NOTHING_DETECTED}")
    return code


def narrowing(stenosis_percent: int) -> Code:
    """What a lesion is, by how much it narrows the lumen."""
    if stenosis_percent == 100:
        return codes.SCT.Occlusion
    return codes.SCT.Stenosis if stenosis_percent else codes.SCT.Plaque
