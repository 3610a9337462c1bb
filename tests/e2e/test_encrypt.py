def test_what_went_to_a_replaced_subkey_is_not_done(stack, adf, box, partner):
    key = partner.new_key("replaces its subkey")
    box.put("in/a.csv", b"a\n1\n")

    def encrypt(secret, **options):
        (stack.secrets_dir / secret).write_bytes(partner.export(key.fingerprint).public)
        body = {"source": box / "in/", "destination": box / "out/", "recipients": f"<KeyVault:{secret}>"}
        return adf.direct("encrypt", body | options)

    assert encrypt("subkey-before").reply["succeeded"] == 1
    partner.gpg("--quick-add-uid", key.fingerprint, "another name")
    assert encrypt("subkey-renamed").reply["skipped"] == 1

    partner.gpg("--quick-add-key", key.fingerprint, "cv25519", "encr")
    assert encrypt("subkey-after").code == "DestinationExists"
    assert encrypt("subkey-after", overwrite=True).reply["succeeded"] == 1
