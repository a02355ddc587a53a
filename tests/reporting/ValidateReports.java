import com.pixelmed.validate.DicomSRValidator;
import javax.xml.transform.TransformerFactory;
import javax.xml.transform.stream.StreamSource;

/** Runs PixelMed's SR validator on each file, and prints "== FILE" before what it says. */
class ValidateReports {
    public static void main(String[] files) throws Exception {
        var validator = new DicomSRValidator();
        // PixelMed loads its rules without their address, so Java parses the context groups again for every code.
        // The same rules with their address give the same output in a fraction of the time.
        var address = DicomSRValidator.class.getResource("DicomSRDescriptionsCompiled.xsl");
        var rules = DicomSRValidator.class.getDeclaredField("transformerPass1");
        rules.setAccessible(true);
        rules.set(validator, TransformerFactory.newInstance().newTransformer(new StreamSource(address.toString())));
        for (var file : files) {
            System.out.println("== " + file + "\n" + validator.validate(file));
        }
    }
}
