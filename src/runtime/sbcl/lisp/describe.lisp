;;;; What the host needs to know about a component's VOPs: names, sizes and places in the source.

(in-package "OPCOST-HOOKS")

(defun make-index (test)
  (cons (make-hash-table :test test) (make-array 8 :adjustable t :fill-pointer 0)))

(defun index-of (key index &optional (describe #'identity))
  (destructuring-bind (positions . entries) index
    (or (gethash key positions)
        (setf (gethash key positions) (vector-push-extend (funcall describe key) entries)))))

(defun source-file-info ()
  (let ((info (and sb-c::*source-info* (sb-c::source-info-file-info sb-c::*source-info*))))
    (and info (pathnamep (ignore-errors (sb-c::file-info-truename info))) info)))

(defun node-form (node file-info)
  "The file position of the top-level form that NODE came from, then the way down to its own form."
  (let ((path (reverse (sb-c::source-path-original-source (sb-c::node-source-path node)))))
    (when (and file-info path (< (first path) (length (sb-c::file-info-positions file-info))))
      (cons (aref (sb-c::file-info-positions file-info) (first path)) (rest path)))))

(defun first-symbol (name)
  (and (consp name) (symbolp (first name)) (first name)))

(defun main-function (function)
  "The function that FUNCTION is an entry point of, or FUNCTION."
  (let* ((entered (or (and (search "XEP" (string (first-symbol (sb-c::functional-debug-name function))))
                           (sb-c::functional-entry-fun function))
                      function))
         (dispatch (if (sb-c::lambda-p entered) (sb-c::lambda-optional-dispatch entered) entered)))
    (or (and dispatch (sb-c::optional-dispatch-main-entry dispatch)) entered)))

(defun function-name (function)
  "Its name, without what differs between runs and checkouts: file names and the numbers of gensyms."
  (labels ((steady (name)
             (typecase name
               (string (string-right-trim "0123456789" name))
               (symbol (if (symbol-package name) name (make-symbol (steady (symbol-name name)))))
               ((cons (eql :in) (cons string)) nil)
               (cons (cons (steady (car name)) (steady (cdr name))))
               ((or number character) name)
               (t '_))))
    (let ((name (sb-c::leaf-debug-name function)))
      (loop while (member (first-symbol name) '("XEP" "TL-XEP" "&OPTIONAL-PROCESSOR" "&MORE-PROCESSOR")
                          :test #'string=)
            do (setf name (second name)))
      (if (string= (first-symbol name) "TOP-LEVEL-FORM") "top level form" (steady name)))))

(defun print-name (name package)
  (let ((text (with-standard-io-syntax
                (let ((*package* package))
                  (write-to-string name :readably nil :gensym nil :pretty nil :level 4 :length 12)))))
    (if (typep name '(cons (eql lambda) (cons null)))
        (concatenate 'string "(LAMBDA ()" (subseq text (+ (search "NIL" text) 3)))
        text)))

(defun describe-function (function form)
  (let* ((name (function-name function))
         (symbol (if (typep name '(cons (eql setf))) (second name) name))
         (package (cond ((and (symbolp symbol) (symbol-package symbol)))
                        ((package-name *package*) *package*)
                        ;; The program has deleted its current package.
                        (t (find-package "COMMON-LISP-USER")))))
    (list (if (stringp name) name (print-name name package)) (package-name package) form)))

(defun routine-bytes (site)
  "The size of the assembly routines that SITE calls on its main path, each taken once."
  (let ((table (sb-kernel:%code-debug-info sb-fasl:*assembler-routines*)))
    (loop for name in (remove-duplicates
                       (mapcar #'called-routine (remove-if #'refills-heap-region-p (site-body site))))
          for (start end) = (gethash name (if (listp table) (first table) table))
          when start sum (- (1+ end) start))))

(defun describe-sites (sites)
  "The fields of a Unit in record.rs, from its file to its sites. The code has been assembled."
  (let ((file-info (source-file-info))
        (forms (make-index 'equal))
        (functions (make-index 'eq))
        (vops (make-index 'eq)))
    (labels ((form (node)
               (index-of (and node (node-form node file-info)) forms (lambda (form) (coerce form 'vector))))
             (function-index (node)
               (index-of (main-function (sb-c::node-home-lambda node)) functions
                         (lambda (function) (describe-function function (form (sb-c::lambda-bind function))))))
             (describe-site (site)
               (let* ((vop (site-vop site))
                      (node (or (sb-c::vop-node vop) (sb-c::block-last (site-block site)))))
                 (list (index-of (sb-c::vop-info vop) vops
                                 (lambda (info) (list (site-name site) (sb-c::template-cost info))))
                       (function-index node)
                       (form node)
                       (run-index (site-run site))
                       (site-bytes site)
                       (routine-bytes site)
                       (sb-assem:label-position (site-start site))
                       (or (sb-assem:label-position (site-elsewhere-start site)) 0)))))
      (let ((sites (map 'vector #'describe-site (remove nil sites :key #'site-vop))))
        (list (if file-info (sb-ext:native-namestring (sb-c::file-info-truename file-info)) "")
              (or (and file-info (sb-c::file-info-write-date file-info)) 0)
              (cdr forms)
              (cdr functions)
              (cdr vops)
              sites)))))
