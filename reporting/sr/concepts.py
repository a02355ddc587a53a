"""The codes of the reports: the standard's wherever one exists, and a private scheme for the rest."""

from highdicom.coding_schemes import CodingSchemeIdentificationItem
from highdicom.sr import CodedConcept
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from ai_core.findings.analysis import Analysis, Plaque, Status
from ai_core.findings.segments import Dominance, Segment
from reporting import wording
from reporting.dicom.identity import PRODUCT

PRIVATE_SCHEME = "99CCTANODE"


def private_scheme() -> CodingSchemeIdentificationItem:
    return CodingSchemeIdentificationItem(PRIVATE_SCHEME, name=f"{PRODUCT} codes", responsible_organization=PRODUCT)


def _private(value: str, meaning: str) -> Code:
    return Code(value, PRIVATE_SCHEME, meaning)


PROCEDURE = codes.LN.CTUnspecifiedBodyRegion  # the CCTA code is outside TID 1500's value set
LANGUAGE = CodedConcept("en-US", "RFC5646", "English (United States)")
QUALITATIVE_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
FINDING_SITE = Code("363698007", "SCT", "Finding Site")
MORPHOLOGY = Code("116676008", "SCT", "Associated Morphology")
STENOSIS_PERCENT = codes.SCT.LumenDiameterStenosis
PERCENT = Code("%", "UCUM", "%")
LESION_LENGTH = Code("408716009", "SCT", "Stenotic Lesion Length")
LUMEN_DIAMETER = Code("397413000", "SCT", "Vessel lumen diameter")
LUMEN_AREA = Code("397415007", "SCT", "Vessel lumen cross-sectional area")
MINIMUM = Code("255605001", "SCT", "Minimum")
MM, MM2 = Code("mm", "UCUM", "mm"), Code("mm2", "UCUM", "mm2")
NO_UNITS = Code("1", "UCUM", "no units")

ASSESSMENT = codes.DCM.CoronaryArteryDiseaseAssessment
STENOSIS_MODIFIER = codes.DCM.CoronaryArteryDiseaseStenosisAssessmentModifier
MODIFIER = Code("130721", "DCM", "Coronary Artery Disease Assessment Modifier")  # misspelt in pydicom

CAD_RADS_TEXT = _private("CADRADS", "CAD-RADS 2.0")
PLAQUE_GRADE = _private("PLAQUEGRADE", "CAD-RADS plaque burden")
DOMINANCE = _private("DOMINANCE", "Coronary dominance")
SEGMENT_NUMBER = _private("SCCTSEGMENT", "SCCT segment number")
SEGMENT_STATUS = _private("STATUS", "Segment status")
SEGMENTS_GRADED = _private("NGRADED", "Segments graded")
SEGMENTS_UNREAD = _private("NUNREAD", "Segments non-diagnostic or not found")
WORST_STENOSIS = _private("WORSTSTENOSIS", "Worst stenosis in a graded segment")
DIRECT_SCORE = _private("DIRECTSCORE", "Multi-task network score, 0 to 5")
REFERENCE_DIAMETER = _private("REFDIAMETER", "Reference diameter")
OBSTRUCTION_PROBABILITY = _private("POBSTRUCTION", "Probability of 50% stenosis or more")
NOTICE = _private("NOTICE", "Notice")
RUN = _private("RUN", "Run")

_CATEGORIES = {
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
_MODIFIERS = {"N": codes.DCM.NNonDiagnosticSegments, "S": codes.DCM.SStent, "G": codes.DCM.GGraft}

STATUSES = {
    Status.GRADED: _private("GRADED", "Graded"),
    Status.NON_DIAGNOSTIC: codes.RADLEX.NonDiagnosticQuality,
    Status.TOO_SMALL: _private("TOOSMALL", "Too small to grade"),
    Status.ABSENT: _private("ABSENT", "Absent, as normal anatomy allows"),
    Status.NOT_FOUND: codes.DCM.NotVisualized,
}
PLAQUES = {
    Plaque.NON_CALCIFIED: codes.SCT.NonCalcified,
    Plaque.MIXED: codes.SCT.Mixed,
    Plaque.CALCIFIED: codes.SCT.PathologicCalcification,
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
    code = _CATEGORIES[analysis.cad_rads.category]
    if wording.meaning(analysis) == wording.NOTHING_DETECTED:
        # Viewers print the meaning, and the standard's "documented absence of CAD" claims more than is known.
        return code._replace(meaning=f"0 - {wording.NOTHING_DETECTED}")
    return code


def modifier(letters: str) -> Code:
    """DICOM has codes for CAD-RADS 1 only, so the modifiers that version 2 added are private."""
    return _MODIFIERS.get(letters) or _private(wording.plain(letters), f"CAD-RADS modifier {wording.plain(letters)}")


def plaque_grade(grade: int) -> Code:
    return _private(f"P{grade}", f"P{grade} - {wording.PLAQUE_GRADES[grade]} amount of plaque")


def narrowing(stenosis_percent: int) -> Code:
    """What a lesion is, by how much it narrows the lumen."""
    if stenosis_percent == 100:
        return codes.SCT.Occlusion
    return codes.SCT.Stenosis if stenosis_percent else codes.SCT.Plaque


def segment_heading(segment: Segment) -> Code:
    return _private(f"SCCT{segment:d}", f"{segment.label} (segment {segment:d})")
